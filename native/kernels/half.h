#pragma once

#include <bit>
#include <cstdint>

// The two 16-bit floats. Conversions round to nearest even and are free of branches that would stop a
// compiler from vectorising a loop around them.
namespace hcomd {

struct Float16 {
  uint16_t bits;

  static Float16 from(float value) {
    const uint32_t word = std::bit_cast<uint32_t>(value);
    const uint32_t magnitude = word & 0x7fffffff;
    const uint32_t normal = (magnitude - (112U << 23) + 0xfff + ((magnitude >> 13) & 1)) >> 13;
    // Adding 0.5 leaves the value, rounded to a multiple of 2^-24, in the low bits.
    const uint32_t subnormal = std::bit_cast<uint32_t>(std::bit_cast<float>(magnitude) + 0.5F) - (126U << 23);
    uint32_t half = magnitude < (113U << 23) ? subnormal : normal;
    half = magnitude >= (143U << 23) ? 0x7c00 : half;
    half = magnitude > 0x7f800000 ? 0x7e00 : half;
    return {static_cast<uint16_t>(half | ((word >> 16) & 0x8000))};
  }

  explicit operator float() const {
    const uint32_t magnitude = bits & 0x7fffU;
    const uint32_t normal = (magnitude << 13) + (magnitude >= 0x7c00 ? 224U << 23 : 112U << 23);
    const uint32_t subnormal =
        std::bit_cast<uint32_t>(static_cast<float>(static_cast<int32_t>(magnitude)) * 0x1p-24F);
    return std::bit_cast<float>((magnitude < 0x400 ? subnormal : normal) | ((bits & 0x8000U) << 16));
  }
};

struct Bfloat16 {
  uint16_t bits;

  static Bfloat16 from(float value) {
    const uint32_t word = std::bit_cast<uint32_t>(value);
    const uint32_t rounded = word + 0x7fff + ((word >> 16) & 1);
    const bool isNan = (word & 0x7fffffff) > 0x7f800000;
    return {static_cast<uint16_t>((isNan ? word | 0x400000 : rounded) >> 16)};
  }

  explicit operator float() const { return std::bit_cast<float>(static_cast<uint32_t>(bits) << 16); }
};

}  // namespace hcomd
