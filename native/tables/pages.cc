#include "tables/pages.h"

#include "invariant.h"

namespace hcomd {
namespace {

// Of each step of a walk that reads only times.
constexpr size_t kStepRows = 1 << 14;

void copyColumns(const Shard& shard, const ShardView& view, std::span<const uint32_t> positions,
                 std::span<std::byte> output) {
  const RowLayout& row = shard.shape().row;
  const Records records(row, positions.size(), output);
  for (size_t i = 0; i < positions.size(); i++) {
    std::memcpy(records.valueAt(i), view.rowAt(positions[i]), row.valueBytes());
    if (row.stateBytes > 0) std::memcpy(records.stateAt(i), shard.stateAt(positions[i]), row.stateBytes);
    if (records.timed()) storeAt(records.times(), i, shard.timeAt(positions[i]));
  }
}

void copyVectors(const RowLayout& row, const ShardView& view, std::span<const uint32_t> positions,
                 std::byte* output) {
  for (const uint32_t position : positions) {
    if (row.quantized())
      decodeRow(row.encoding, row.dim, view.rowAt(position), reinterpret_cast<float*>(output));
    if (!row.quantized()) std::memcpy(output, view.rowAt(position), row.valueBytes());
    output += row.vectorBytes();
  }
}

}  // namespace

Page readPage(const Shard& shard, const PageRequest& request) {
  const RowLayout& row = shard.shape().row;
  const bool timed = request.rows == PageRows::kTimedRecords;
  invariant(!timed || shard.timed(), "times were read from a shard that has none");
  const size_t rowBytes = request.rows == PageRows::kVectors ? row.vectorBytes() : row.recordBytes(timed);
  Page page;
  const auto visit = [&](const ShardView& view, std::span<const uint32_t> positions) {
    BatchBuilder keys(shard.shape().keyType == KeyType::kString, 0);
    for (uint64_t buffer = 0; const uint32_t position : positions) {
      if (keys.byteLength() + keys.count() * rowBytes >= request.mostBytes) break;
      keys.add(shard.keyAt(view, position, buffer), {});
    }
    page.batch = keys.finish();
    page.batch.rows.resize(page.batch.count * rowBytes);
    positions = positions.first(page.batch.count);
    if (request.rows == PageRows::kVectors) copyVectors(row, view, positions, page.batch.rows.data());
    if (request.rows != PageRows::kVectors) copyColumns(shard, view, positions, page.batch.rows);
    return positions.size();
  };
  const size_t mostRows = std::min(request.mostRows, request.mostBytes / rowBytes + 1);
  page.next = shard.walk(request.cursor, mostRows, visit, request.onlyMarked);
  return page;
}

OldKeys findOldKeys(const Shard& shard, Shard::Cursor cursor, TimeMs latest, size_t mostRows) {
  constexpr size_t kMostSteps = 128;
  constexpr size_t kMostBytes = 1 << 20;
  BatchBuilder keys(shard.shape().keyType == KeyType::kString, 0);
  const auto isFull = [&] { return keys.count() >= mostRows || keys.byteLength() >= kMostBytes; };
  OldKeys old{{.next = cursor}};
  const auto visit = [&](const ShardView& view, std::span<const uint32_t> positions) {
    size_t taken = 0;
    for (; taken < positions.size() && !isFull(); taken++) {
      const TimeMs time = shard.timeAt(positions[taken]);
      if (time <= latest) keys.add(view.keyOf(positions[taken]), {});
      if (time > latest) old.earliestKept = std::min(old.earliestKept, time);
    }
    return taken;
  };
  for (size_t step = 0; old.next && !isFull() && step < kMostSteps; step++)
    old.next = shard.walk(*old.next, kStepRows, visit);
  old.batch = keys.finish();
  return old;
}

TimeMs timeOfOldest(const Shard& shard, size_t count) {
  constexpr size_t kSamples = 1 << 16;
  const size_t every = shard.rowCount() / kSamples + 1;
  std::vector<TimeMs> times;
  size_t next = 0;
  const auto visit = [&](const ShardView&, std::span<const uint32_t> positions) {
    for (; next < positions.size(); next += every) times.push_back(shard.timeAt(positions[next]));
    next -= positions.size();
    return positions.size();
  };
  for (std::optional<Shard::Cursor> cursor = 0; cursor;) cursor = shard.walk(*cursor, kStepRows, visit);
  if (times.empty() || count == 0) return 0;
  const auto nth = times.begin() + static_cast<ptrdiff_t>(std::min((count - 1) / every, times.size() - 1));
  std::ranges::nth_element(times, nth);
  return *nth;
}

}  // namespace hcomd
