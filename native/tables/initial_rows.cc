#include "tables/initial_rows.h"

#include <numbers>

#include "kernels/lanes.h"

namespace hcomd {
namespace {

// From 24 bits: at least 0, and below 1.
float fractionOf(uint32_t noise) { return static_cast<float>(static_cast<int32_t>(noise >> 8)) * 0x1p-24F; }

// The exponent, and the series of 2 atanh for a mantissa near 1.
float logarithm(float value) {
  const int32_t exponent = (std::bit_cast<int32_t>(value * std::numbers::sqrt2_v<float>) >> 23) - 127;
  const float mantissa = std::bit_cast<float>(std::bit_cast<int32_t>(value) - exponent * (1 << 23));
  const float ratio = (mantissa - 1) / (mantissa + 1);
  const float square = ratio * ratio;
  return static_cast<float>(exponent) * std::numbers::ln2_v<float> +
         2 * ratio * (1 + square * (1 / 3.0F + square * (1 / 5.0F + square * (1 / 7.0F))));
}

// Taylor's series, for a quarter of a turn either way.
float sine(float angle) {
  const float square = angle * angle;
  const float tail = 1 - square * (1 / 72.0F) * (1 - square * (1 / 110.0F));
  return angle * (1 - square * (1 / 6.0F) * (1 - square * (1 / 20.0F) * (1 - square * (1 / 42.0F) * tail)));
}

// Box and Muller's transform. Its magnitude is below 6.
float normalOf(uint32_t radiusNoise, uint32_t angleNoise) {
  const float radius = std::sqrt(-2 * logarithm(1 - fractionOf(radiusNoise)));
  return radius * sine((fractionOf(angleNoise) - 0.5F) * std::numbers::pi_v<float>);
}

void fill(const Init init, uint64_t word, size_t dim, uint32_t* __restrict noise, float* __restrict values) {
  // SplitMix64 from a start of the key's own, a draw a value.
  uint64_t counter = mix(mix(init.seed) + mix(word ^ 0x5851f42d4c957f2d));
  for (size_t j = 0; j < dim; j++) {
    const uint64_t draw = mix(counter += 0x9e3779b97f4a7c15);
    noise[j] = draw >> 32;
    noise[dim + j] = static_cast<uint32_t>(draw);
  }
  if (init.type == InitType::kUniform) {
    for (size_t j = 0; j < dim; j++) values[j] = init.offset + init.spread * fractionOf(noise[j]);
  } else {
    for (size_t j = 0; j < dim; j++)
      values[j] = init.offset + init.spread * normalOf(noise[j], noise[dim + j]);
  }
}

}  // namespace

InitialRows::InitialRows(const TableShape& shape)
    : shape_(shape),
      noise_(2 * size_t{shape.row.dim}),
      values_(shape.row.dim, shape.init.offset),
      row_(shape.row.valueBytes()) {
  encodeRow(shape.row.encoding, shape.row.dim, values_.data(), row_.data());
}

const std::byte* InitialRows::of(uint64_t word) {
  if (shape_.init.type == InitType::kConstant) return row_.data();
  vectorised([&](auto) { fill(shape_.init, word, shape_.row.dim, noise_.data(), values_.data()); });
  // The table's definition was refused unless every row fits.
  encodeRow(shape_.row.encoding, shape_.row.dim, values_.data(), row_.data());
  return row_.data();
}

}  // namespace hcomd
