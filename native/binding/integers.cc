#include "binding/calls.h"
#include "binding/exports.h"
#include "binding/values.h"
#include "tables/request_arrays.h"

// A request has at most a million of these, so they all run inline.
namespace hcomd::binding {
namespace {

Napi::Value widenKeys(const Arguments& arguments) {
  return toBuffer(arguments.Env(), widenInt32(toBytes(arguments[0])));
}

Napi::Value readOffsets(const Arguments& arguments) {
  return toBuffer(arguments.Env(), narrowOffsets(toString(arguments[0]), parseDtype(toString(arguments[1])),
                                                 toBytes(arguments[2])));
}

Napi::Value packStrings(const Arguments& arguments) {
  return toBuffer(arguments.Env(), packStringKeys(toElements<uint32_t>(arguments[0]), toBytes(arguments[1]),
                                                  toUnsigned(arguments[2])));
}

}  // namespace

void exportIntegers(Napi::Object exports) {
  define(exports, "widenKeys", widenKeys);
  define(exports, "readOffsets", readOffsets);
  define(exports, "packStringKeys", packStrings);
}

}  // namespace hcomd::binding
