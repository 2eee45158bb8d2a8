#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <string_view>

#include "error.h"

namespace hcomd {

enum class Dtype : uint8_t {
  kInt8,
  kInt16,
  kInt32,
  kInt64,
  kUint8,
  kUint16,
  kUint32,
  kUint64,
  kFloat16,
  kBfloat16,
  kFloat32,
  kFloat64,
};

inline constexpr std::array<std::string_view, 12> kDtypeNames = {"int8",    "int16",    "int32",   "int64",
                                                                 "uint8",   "uint16",   "uint32",  "uint64",
                                                                 "float16", "bfloat16", "float32", "float64"};

constexpr size_t sizeOf(Dtype dtype) {
  constexpr std::array<uint8_t, 12> kSizes = {1, 2, 4, 8, 1, 2, 4, 8, 2, 2, 4, 8};
  return kSizes[static_cast<size_t>(dtype)];
}

// The enumerator at the position of `name` in `names`.
template <typename Enum, size_t kCount>
Enum parseName(const std::array<std::string_view, kCount>& names, std::string_view name) {
  for (size_t i = 0; i < kCount; i++) {
    if (names[i] == name) return static_cast<Enum>(i);
  }
  throw Error(code::kInternal, text("unknown name ", name));
}

inline Dtype parseDtype(std::string_view name) { return parseName<Dtype>(kDtypeNames, name); }

}  // namespace hcomd
