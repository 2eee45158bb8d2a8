#pragma once

#include <algorithm>
#include <array>
#include <cstring>
#include <string_view>

#include "kernels/dtype.h"

namespace hcomd {

enum class KeyType : uint8_t { kIndex, kUint64, kString };
inline constexpr std::array<std::string_view, 3> kKeyTypeNames = {"index", "uint64", "string"};

// The two hashes decide which rank stores a key, so they are part of the storage format.

// The finaliser of SplitMix64.
inline uint64_t mix(uint64_t word) {
  word = (word ^ (word >> 30)) * 0xbf58476d1ce4e5b9;
  word = (word ^ (word >> 27)) * 0x94d049bb133111eb;
  return word ^ (word >> 31);
}

inline uint64_t hashString(std::string_view bytes) {
  uint64_t hash = mix(bytes.size());
  for (size_t start = 0; start < bytes.size(); start += sizeof hash) {
    uint64_t word = 0;
    std::memcpy(&word, bytes.data() + start, std::min(sizeof word, bytes.size() - start));
    hash = mix(hash ^ word);
  }
  return hash;
}

// What never changes about a table, and is the same on every rank.
struct TableShape {
  uint64_t id = 0;
  KeyType keyType = KeyType::kIndex;
  Dtype dtype = Dtype::kFloat32;
  uint32_t dim = 0;
  // Index tables only.
  uint64_t rows = 0;
  Rank worldSize = 0;

  size_t rowBytes() const { return dim * sizeOf(dtype); }
  bool hashed() const { return keyType != KeyType::kIndex; }

  // `word` is an integer key, or a string key's hash. Index keys go round the ranks, which spreads the
  // frequent rows of a vocabulary that is sorted by frequency.
  Rank ownerOf(uint64_t word) const {
    return static_cast<Rank>(hashed() ? (mix(word) >> 32) * worldSize >> 32 : word % worldSize);
  }
  uint64_t indexRowsOn(Rank rank) const { return (rows + worldSize - 1 - rank) / worldSize; }
};

}  // namespace hcomd
