#pragma once

#include "tables/shard.h"

// The walks of a shard that copy rows or keys out of it. They may run beside its changes.
namespace hcomd {

struct Page {
  Batch batch;
  std::optional<Shard::Cursor> next;
};

enum class PageRows : uint8_t { kVectors, kRecords, kTimedRecords };
inline constexpr std::array<std::string_view, 3> kPageRowsNames = {"vectors", "records", "timedRecords"};

struct PageRequest {
  Shard::Cursor cursor = 0;
  size_t mostRows = 0;
  // The row that passes it is the last.
  size_t mostBytes = 0;
  PageRows rows = PageRows::kVectors;
  bool onlyMarked = false;
};

Page readPage(const Shard& shard, const PageRequest& request);

// The rest are for a timed shard.

struct OldKeys : Page {
  // The earliest write among the rows that were passed over.
  TimeMs earliestKept = INT64_MAX;
};

// Keys whose rows were last written at `latest` or before. It looks at a few million rows at most.
OldKeys findOldKeys(const Shard& shard, Shard::Cursor cursor, TimeMs latest, size_t mostRows);

// A time by which about `count` rows had their last write. It is exact for a small shard.
TimeMs timeOfOldest(const Shard& shard, size_t count);

}  // namespace hcomd
