#pragma once

#include "tables/shard.h"

namespace hcomd {

enum class WriteKind : uint8_t { kSet, kAdd, kDelete };
inline constexpr std::array<std::string_view, 3> kWriteKindNames = {"set", "add", "delete"};

struct Write {
  WriteKind kind;
  Keys keys;
  // In the table's dtype for `set`, float32 for `add`, none for `delete`.
  std::span<const std::byte> rows;
};

struct PreparedWrite {
  // For an `add`: the rows that, when set, have its effect after the writes before it.
  std::vector<std::byte> sums;
  // The keys written, or the rows that a `delete` finds.
  size_t affected = 0;
};

// Readies writes that will be journalled together and then applied in order, and changes no row. It reserves
// their memory, and refuses an `add` whose result is not finite.
std::vector<PreparedWrite> prepareWrites(Shard& shard, std::span<const Write> writes);

}  // namespace hcomd
