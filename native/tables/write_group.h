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

// Readies writes that will be journalled together and then applied in order, and changes no row. It reserves
// their memory, and gives for each `add` the rows that, when set, have its effect after the writes before it.
std::vector<std::vector<std::byte>> prepareWrites(Shard& shard, std::span<const Write> writes);

}  // namespace hcomd
