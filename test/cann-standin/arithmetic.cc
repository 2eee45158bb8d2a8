#include "arithmetic.h"

#include <cmath>

#include "kernels/half.h"

namespace standin {
namespace {

template <typename Value>
Value combine(ReduceOp op, Value a, Value b) {
  // Integers wrap.
  using Wide = std::conditional_t<std::is_integral_v<Value>, uint64_t, Value>;
  if (op == ReduceOp::kSum) return static_cast<Value>(static_cast<Wide>(a) + static_cast<Wide>(b));
  if (op == ReduceOp::kProd) return static_cast<Value>(static_cast<Wide>(a) * static_cast<Wide>(b));
  const bool takesB = op == ReduceOp::kMax ? b > a : b < a;
  return takesB || std::isnan(b) ? b : a;
}

template <typename Stored, typename Value = Stored>
void reduceAs(ReduceOp op, const std::vector<std::vector<std::byte>>& parts, Bytes result) {
  for (size_t at = 0; at < result.size(); at += sizeof(Stored)) {
    const auto valueOf = [&](size_t part) {
      return static_cast<Value>(*reinterpret_cast<const Stored*>(&parts[part][at]));
    };
    Value total = valueOf(0);
    for (size_t part = 1; part < parts.size(); part++) total = combine(op, total, valueOf(part));
    if constexpr (std::is_same_v<Stored, Value>) {
      *reinterpret_cast<Stored*>(&result[at]) = total;
    } else {
      *reinterpret_cast<Stored*>(&result[at]) = Stored::from(total);
    }
  }
}

}  // namespace

size_t elementBytes(DataType type) {
  constexpr size_t kBytes[] = {1, 2, 4, 2, 4, 8, 8, 1, 2, 4, 8, 2};
  require(type <= (isNewer() ? DataType::kBfloat16 : DataType::kFloat64), Result::kNotSupported,
          "the chip lacks the dtype");
  return kBytes[static_cast<size_t>(type)];
}

void requireReducible(DataType type, ReduceOp op) {
  using enum DataType;
  bool reducible = type == kInt8 || type == kInt32 || type == kFloat16 || type == kFloat32;
  if (type == kInt64) reducible = model() != Model::k310P;
  if (type == kInt16 || type == kBfloat16) reducible = isNewer() && op != ReduceOp::kProd;
  if (type == kInt16 && model() == Model::k310P) reducible = op == ReduceOp::kSum;
  require(reducible && op <= ReduceOp::kMin, Result::kNotSupported,
          "the chip lacks the reduction for the dtype");
}

void reduce(DataType type, ReduceOp op, const std::vector<std::vector<std::byte>>& parts, Bytes result) {
  using enum DataType;
  if (type == kInt8) reduceAs<int8_t>(op, parts, result);
  if (type == kInt16) reduceAs<int16_t>(op, parts, result);
  if (type == kInt32) reduceAs<int32_t>(op, parts, result);
  if (type == kInt64) reduceAs<int64_t>(op, parts, result);
  if (type == kFloat16) reduceAs<hcomd::Float16, float>(op, parts, result);
  if (type == kBfloat16) reduceAs<hcomd::Bfloat16, float>(op, parts, result);
  if (type == kFloat32) reduceAs<float>(op, parts, result);
}

}  // namespace standin
