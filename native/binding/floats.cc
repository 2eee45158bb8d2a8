#include "binding/calls.h"
#include "binding/exports.h"
#include "binding/values.h"
#include "kernels/convert.h"

namespace hcomd::binding {
namespace {

Napi::Value convert(const Arguments& arguments) {
  const Dtype from = parseDtype(toString(arguments[0]));
  const auto input = toBytes(arguments[1]);
  const Dtype to = parseDtype(toString(arguments[2]));
  const auto output = toBytes(arguments[3]);
  const size_t count = std::min(input.size() / sizeOf(from), output.size() / sizeOf(to));
  return run(arguments, input.size() <= kInlineBytes / 4, [=] {
    return
        [overflow = convertFloats(from, input.data(), to, output.data(), count)](
            Napi::Env env) -> Napi::Value { return overflow ? toNumber(env, *overflow) : env.Undefined(); };
  });
}

Napi::Value formatRows(const Arguments& arguments) {
  const Dtype dtype = parseDtype(toString(arguments[0]));
  const auto rows = toBytes(arguments[1]);
  const size_t dim = toUnsigned(arguments[2]);
  if (dim == 0 || rows.size() % (dim * sizeOf(dtype)) != 0)
    throw Error(code::kInternal, "the rows do not match their dim");
  // Printing a number is about a hundred times slower than copying it.
  return run(arguments, rows.size() <= kInlineBytes / 64, [=] {
    return [json = formatJsonRows(dtype, rows, dim)](Napi::Env env) mutable {
      return toBuffer(env, std::move(json));
    };
  });
}

}  // namespace

void exportFloats(Napi::Object exports) {
  define(exports, "convertFloats", convert);
  define(exports, "formatJsonRows", formatRows);
}

}  // namespace hcomd::binding
