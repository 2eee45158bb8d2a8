#pragma once

#include <array>
#include <string_view>

#include "kernels/dtype.h"

namespace hcomd {

// How a table keeps its values, which is not a tensor's dtype. The two integer ones are torch's prepacked
// rows: the codes, then a scale and a bias, as float32 for int8 and as float16 for int4.
enum class Encoding : uint8_t { kFloat32, kFloat16, kBfloat16, kInt8, kInt4 };
inline constexpr std::array<std::string_view, 5> kEncodingNames = {"float32", "float16", "bfloat16", "int8",
                                                                   "int4"};

constexpr size_t encodedBytes(Encoding encoding, size_t dim) {
  if (encoding == Encoding::kInt8) return dim + 2 * sizeof(float);
  if (encoding == Encoding::kInt4) return dim / 2 + 2 * sizeof(uint16_t);
  return dim * (encoding == Encoding::kFloat32 ? sizeof(float) : sizeof(uint16_t));
}

// These two are for the three kinds of float.
constexpr Dtype dtypeOf(Encoding encoding) {
  return std::array{Dtype::kFloat32, Dtype::kFloat16, Dtype::kBfloat16}.at(static_cast<size_t>(encoding));
}
constexpr Encoding encodingOf(Dtype dtype) {
  if (dtype == Dtype::kFloat16) return Encoding::kFloat16;
  return dtype == Dtype::kBfloat16 ? Encoding::kBfloat16 : Encoding::kFloat32;
}

// All of these take memory at any alignment.

void decodeRow(Encoding encoding, size_t dim, const std::byte* row, float* values);

// Rounds to nearest even. Gives false if the row will not read back finite.
bool encodeRow(Encoding encoding, size_t dim, const float* values, std::byte* row);

// Moves each value to one of its two neighbours in a 16-bit encoding, the nearer the likelier, so that
// updates smaller than a step still count on average. It makes no finite value infinite.
void roundStochastically(Encoding encoding, size_t dim, float* values, uint32_t seed);

}  // namespace hcomd
