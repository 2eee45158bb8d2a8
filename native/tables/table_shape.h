#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>
#include <string_view>

#include "kernels/optimizer.h"
#include "tables/row_layout.h"

namespace hcomd {

// Which of a table's shards, from 0. Where a shard is, is the table's placement.
using ShardNumber = uint32_t;

enum class KeyType : uint8_t { kIndex, kUint64, kString };
inline constexpr std::array<std::string_view, 3> kKeyTypeNames = {"index", "uint64", "string"};

// The two hashes decide which shard has a key, so they are part of the storage format.

// The finaliser of SplitMix64.
inline uint64_t mix(uint64_t word) {
  word = (word ^ (word >> 30)) * 0xbf58476d1ce4e5b9;
  word = (word ^ (word >> 27)) * 0x94d049bb133111eb;
  return word ^ (word >> 31);
}

// Not inlined, so that what chooses between this and an integer key is.
[[gnu::noinline]] inline uint64_t hashString(std::string_view bytes) {
  uint64_t hash = mix(bytes.size());
  for (size_t start = 0; start < bytes.size(); start += sizeof hash) {
    uint64_t word = 0;
    std::memcpy(&word, bytes.data() + start, std::min(sizeof word, bytes.size() - start));
    hash = mix(hash ^ word);
  }
  return hash;
}

enum class InitType : uint8_t { kConstant, kUniform, kNormal };
inline constexpr std::array<std::string_view, 3> kInitTypeNames = {"constant", "uniform", "normal"};

// An initial value is `offset` plus `spread` times a draw.
struct Init {
  InitType type = InitType::kConstant;
  float offset = 0;
  float spread = 0;
  uint64_t seed = 0;
};

// What never changes about a table, and is the same on every rank.
struct TableShape {
  uint64_t id = 0;
  KeyType keyType = KeyType::kIndex;
  RowLayout row;
  // Index tables only.
  uint64_t rows = 0;
  ShardNumber shardCount = 0;
  Init init;
  Optimizer optimizer;

  bool hashed() const { return keyType != KeyType::kIndex; }

  // `word` is an integer key, or a string key's hash. Index keys go round the shards, which spreads the
  // frequent rows of a vocabulary that is sorted by frequency.
  ShardNumber shardOf(uint64_t word) const {
    return static_cast<ShardNumber>(hashed() ? (mix(word) >> 32) * shardCount >> 32
                                             : word - indexRowOf(word) * shardCount);
  }
  // A division takes longer than the rest of finding a row.
  uint64_t indexRowOf(uint64_t key) const {
    return (shardCount & (shardCount - 1)) == 0 ? key >> std::countr_zero(shardCount) : key / shardCount;
  }
  uint64_t indexRowsOf(ShardNumber shard) const { return (rows + shardCount - 1 - shard) / shardCount; }
};

}  // namespace hcomd
