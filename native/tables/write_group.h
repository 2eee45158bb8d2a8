#pragma once

#include "tables/shard.h"

namespace hcomd {

enum class WriteKind : uint8_t { kSet, kInsert, kAdd, kGradient, kLoad, kDelete };
inline constexpr std::array<std::string_view, 6> kWriteKindNames = {"set",      "insert", "add",
                                                                    "gradient", "load",   "delete"};

struct Write {
  WriteKind kind;
  Keys keys;
  // Encoded values for `set` and `insert`, float32 for `add` and `gradient`, records for `load`, and none for
  // `delete`. The keys of a `gradient` are distinct.
  std::span<const std::byte> rows;
  // For a record and a key for each of `keys`. Empty if the write is a change as it stands: a `delete`, a
  // `load`, or a `set` on a shard whose rows are only values.
  std::span<std::byte> room;
  // See `Optimizer::update`.
  float stepSize = 0;
  // Of a `gradient`: a key that has no row gets none.
  bool onlyPresent = false;
};

struct PreparedWrite {
  // In `room`: the records that, when set, have the write's effect after the writes before it.
  BatchPlace change;
  // The rows that an `insert` adds or a `delete` finds, and otherwise the keys.
  size_t affected = 0;
};

// Readies writes that will be journalled together and then applied in order, and changes no row. It reserves
// their memory, and refuses an `add` or `gradient` that would make a finite value infinite.
std::vector<PreparedWrite> prepareWrites(Shard& shard, std::span<const Write> writes);

}  // namespace hcomd
