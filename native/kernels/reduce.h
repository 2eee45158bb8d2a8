#pragma once

#include <cstddef>
#include <span>

#include "kernels/dtype.h"
#include "kernels/reduction.h"

namespace hcomd {

// 16-bit floats accumulate in float32, and a partial result keeps that width when it travels. Every other
// dtype is its own accumulator.
constexpr size_t partialSizeOf(Dtype dtype) {
  return dtype == Dtype::kFloat16 || dtype == Dtype::kBfloat16 ? sizeof(float) : sizeOf(dtype);
}

struct Operand {
  const std::byte* data;
  bool partial;
};

struct ReduceCall {
  Dtype dtype;
  // Not adasum, and avg only for floats.
  Reduction reduction;
  // At least one; folded from the left.
  std::span<const Operand> operands;
  // May be an operand of its own width, and otherwise overlaps none.
  std::byte* result;
  bool partialResult;
  size_t count;
  // What avg divides by, unless the result is partial.
  size_t contributors;
};

// One pass over all operands. Integers wrap; min and max propagate NaN. Both paths give the same bits,
// apart from a NaN's payload.
void reduce(const ReduceCall& call);
void reducePortably(const ReduceCall& call);

}  // namespace hcomd
