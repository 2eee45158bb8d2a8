#pragma once

#include <optional>
#include <span>
#include <string>

#include "kernels/dtype.h"

// Between the float dtypes, at any alignment.
namespace hcomd {

// From float16, bfloat16 or float32.
void widenToFloat32(Dtype from, const std::byte* input, float* output, size_t count);

// To float16, bfloat16 or float32, rounding once, to nearest even.
void narrowFromFloat32(Dtype to, const float* input, std::byte* output, size_t count);

// Also from float64. Stops at the first finite value that `to` cannot hold, and gives its position.
std::optional<size_t> convertFloats(Dtype from, const std::byte* input, Dtype to, std::byte* output,
                                    size_t count);

// A JSON array of arrays. A reader that parses doubles gets each value exactly.
std::string formatJsonRows(Dtype dtype, std::span<const std::byte> rows, size_t dim);

}  // namespace hcomd
