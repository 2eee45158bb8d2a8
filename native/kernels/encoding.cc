#include "kernels/encoding.h"

#include <algorithm>

#include "kernels/convert.h"
#include "kernels/decoders.h"

namespace hcomd {
namespace {

// To nearest even, for magnitudes below 2^22. Unlike the C library's, it vectorises everywhere.
int32_t nearest(float value) {
  constexpr float kShift = 0x1.8p23F;
  return static_cast<int32_t>(value + kShift - kShift);
}

// The arithmetic is torch's step by step, since any other order gives other codes.
bool encodeInt8(size_t dim, const float* values, float least, float most, std::byte* row) {
  const float range = most - least;
  const float scale = range / 255;
  if (!std::isfinite(std::fma(255.0F, scale, least))) return false;
  const float inverse = 255 / (range + 1e-8F);
  for (size_t j = 0; j < dim; j++) row[j] = static_cast<std::byte>(nearest((values[j] - least) * inverse));
  storeAt(row + dim, 0, scale);
  storeAt(row + dim, 1, least);
  return true;
}

bool encodeInt4(size_t dim, const float* values, float least, float most, std::byte* row) {
  const auto bias = static_cast<float>(Float16::from(least));
  auto scale = static_cast<float>(Float16::from((most - bias) / 15));
  if (scale == 0) scale = 1;
  if (!std::isfinite(bias) || !std::isfinite(scale)) return false;
  const float inverse = 1 / scale;
  const auto codeAt = [&](size_t j) {
    return nearest(std::clamp((values[j] - bias) * inverse, 0.0F, 15.0F));
  };
  for (size_t j = 0; j < dim / 2; j++)
    row[j] = static_cast<std::byte>(codeAt(2 * j) | codeAt(2 * j + 1) << 4);
  storeAt(row + dim / 2, 0, Float16::from(scale).bits);
  storeAt(row + dim / 2, 1, Float16::from(bias).bits);
  return true;
}

// Enough for rounding, and it fits a 32-bit lane.
uint32_t noiseAt(uint32_t seed, uint32_t j) {
  uint32_t word = seed + j * 0x9e3779b9;
  word = (word ^ (word >> 16)) * 0x85ebca6b;
  word = (word ^ (word >> 13)) * 0xc2b2ae35;
  return word ^ (word >> 16);
}

}  // namespace

void decodeRow(Encoding encoding, size_t dim, const std::byte* row, float* values) {
  withDecoder(encoding, [=]<typename Lanes, typename Row>(Lanes lanes, std::type_identity<Row>) {
    const Row decoder(lanes, row, dim);
    size_t j = 0;
    for (typename Lanes::Floats decoded{}; j + Lanes::kCount <= dim; j += Lanes::kCount) {
      decoder.load(lanes, j, decoded);
      storeLanes(values + j, decoded);
    }
    for (; j < dim; j++) storeLanes(values + j, decoder.at(j));
  });
}

bool encodeRow(Encoding encoding, size_t dim, const float* values, std::byte* row) {
  const float bound = encoding == Encoding::kFloat16    ? 0x1.ffep15F
                      : encoding == Encoding::kBfloat16 ? 0x1.ffp127F
                                                        : INFINITY;
  uint32_t fitting = 0;
  vectorised([&](auto) {
    uint32_t count = 0;
    for (size_t j = 0; j < dim; j++) count += std::abs(values[j]) < bound ? 1 : 0;
    fitting = count;
  });
  if (fitting < dim) return false;
  if (encoding < Encoding::kInt8) {
    narrowFromFloat32(dtypeOf(encoding), values, row, dim);
    return true;
  }
  const auto [least, most] = std::ranges::minmax(std::span(values, dim));
  return (encoding == Encoding::kInt8 ? encodeInt8 : encodeInt4)(dim, values, least, most, row);
}

void roundStochastically(Encoding encoding, size_t dim, float* values, uint32_t seed) {
  if (encoding == Encoding::kFloat32) return;
  const bool isFloat16 = encoding == Encoding::kFloat16;
  const uint32_t droppedBits = isFloat16 ? 0x1fff : 0xffff;
  const float largest = isFloat16 ? 0x1.ffcp15F : 0x1.fep127F;
  // Below it float16's steps stop shrinking, so those values are rounded on top of it.
  const float leastNormal = isFloat16 ? 0x1p-14F : 0;
  vectorised([=](auto) {
    for (uint32_t j = 0; j < dim; j++) {
      const float magnitude = std::abs(values[j]);
      const float lift = magnitude < leastNormal ? leastNormal : 0;
      const uint32_t bits = std::bit_cast<uint32_t>(magnitude + lift) + (noiseAt(seed, j) & droppedBits);
      const float rounded = std::copysign(std::bit_cast<float>(bits & ~droppedBits) - lift, values[j]);
      values[j] = magnitude < largest ? rounded : values[j];
    }
  });
}

}  // namespace hcomd
