#include "binding/calls.h"
#include "binding/exports.h"
#include "binding/values.h"
#include "invariant.h"
#include "kernels/convert.h"
#include "kernels/finite.h"

namespace hcomd::binding {
namespace {

Napi::Value convert(const Arguments& arguments) {
  const Dtype from = parseDtype(toString(arguments[0]));
  const auto input = toBytes(arguments[1]);
  const Dtype to = parseDtype(toString(arguments[2]));
  const auto output = toBytes(arguments[3]);
  const size_t count = std::min(input.size() / sizeOf(from), output.size() / sizeOf(to));
  return runSized(arguments, input.size() * 4, [=] {
    return
        [overflow = convertFloats(from, input.data(), to, output.data(), count)](
            Napi::Env env) -> Napi::Value { return overflow ? toNumber(env, *overflow) : env.Undefined(); };
  });
}

Napi::Value findLarge(const Arguments& arguments) {
  const auto floats = toBytes(arguments[0]);
  const float bound = arguments[1].As<Napi::Number>().FloatValue();
  return runSized(arguments, floats.size(), [=] {
    return [first = firstNotBelow(floats, bound)](Napi::Env env) -> Napi::Value {
      return first ? toNumber(env, *first) : env.Undefined();
    };
  });
}

Napi::Value formatRows(const Arguments& arguments) {
  const Dtype dtype = parseDtype(toString(arguments[0]));
  const auto rows = toBytes(arguments[1]);
  const size_t dim = toUnsigned(arguments[2]);
  invariant(dim > 0 && rows.size() % (dim * sizeOf(dtype)) == 0, "rows to print do not match their dim");
  // Printing a number is about a hundred times slower than copying it.
  return runSized(arguments, rows.size() * 64, [=] {
    return [json = formatJsonRows(dtype, rows, dim)](Napi::Env env) mutable {
      return toBuffer(env, std::move(json));
    };
  });
}

}  // namespace

void exportFloats(Napi::Object exports) {
  define(exports, "convertFloats", convert);
  define(exports, "firstNotBelow", findLarge);
  define(exports, "formatJsonRows", formatRows);
}

}  // namespace hcomd::binding
