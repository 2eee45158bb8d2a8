#include "tables/write_group.h"

#include <unordered_map>
#include <unordered_set>

#include "kernels/convert.h"
#include "kernels/finite.h"

namespace hcomd {
namespace {

// The rows as the group's earlier writes will leave them; null for a deleted one.
using Pending = std::unordered_map<std::string_view, const std::byte*>;

void validate(const Shard& shard, const Write& write) {
  const TableShape& shape = shard.shape();
  const size_t rowBytes =
      write.kind == WriteKind::kAdd ? shape.row.dim * sizeof(float) : shape.row.recordBytes();
  const size_t expected = write.kind == WriteKind::kDelete ? 0 : write.keys.count() * rowBytes;
  if (write.rows.size() != expected || (write.kind == WriteKind::kDelete && !shape.hashed()))
    throw Error(code::kInternal, "the write does not fit its table");
  shard.requireOwned(write.keys);
}

void addRoomForNewKeys(const Shard& shard, const Keys& keys, Shard::Room& room) {
  const ShardView view = shard.view();
  forEachKey(
      shard.shape(), keys, [&](uint64_t) { return &view; },
      [&](size_t i, uint64_t word) {
        if (view.find(keys, i, word) != nullptr) return;
        room.rows++;
        if (keys.areStrings()) room.text[KeyText::placeBytes(keys.bytesAt(i).size())]++;
      });
}

const std::byte* rowAfter(const Pending& pending, const ShardView& view, const Keys& keys, size_t i,
                          uint64_t word) {
  const auto earlier = pending.find(keys.bytesAt(i));
  return earlier != pending.end() ? earlier->second : view.find(keys, i, word);
}

size_t countExisting(const Shard& shard, const Keys& keys, const Pending& pending) {
  const ShardView view = shard.view();
  std::unordered_set<const std::byte*> rows(keys.count());
  forEachKey(
      shard.shape(), keys, [&](uint64_t) { return &view; },
      [&](size_t i, uint64_t word) { rows.insert(rowAfter(pending, view, keys, i, word)); });
  return rows.size() - rows.count(nullptr);
}

void requireFinite(const TableShape& shape, const Keys& keys, std::span<const std::byte> rows) {
  NonFiniteCounter counter;
  counter.add(shape.row.vectorDtype(), rows);
  const auto first = counter.firstIndex();
  if (!first) return;
  // A string key is the user's text, which only JavaScript can quote safely.
  const std::string key =
      keys.areStrings() ? "one of the keys" : text("the key ", keys.wordAt(*first / shape.row.dim));
  throw Error(code::kInvalidRequest,
              text("after this add, value ", *first % shape.row.dim, " of ", key, " would not be finite in ",
                   kDtypeNames[static_cast<size_t>(shape.row.vectorDtype())],
                   "; set that row, or use a wider dtype"));
}

// Duplicates are summed in float32, so a 16-bit row is rounded once per write.
std::vector<std::byte> resultOfAdding(const Shard& shard, const Write& write, const Pending& pending) {
  const TableShape& shape = shard.shape();
  const ShardView view = shard.view();
  const Keys& keys = write.keys;
  std::vector<float> sums(keys.count() * shape.row.dim);
  std::vector<float*> sumOfKey(keys.count());
  std::unordered_map<std::string_view, float*> seen(keys.count());
  forEachKey(
      shape, keys, [&](uint64_t) { return &view; },
      [&](size_t i, uint64_t word) {
        const auto [entry, isFirst] = seen.try_emplace(keys.bytesAt(i), &sums[i * shape.row.dim]);
        float* sum = sumOfKey[i] = entry->second;
        if (isFirst) {
          const std::byte* row = rowAfter(pending, view, keys, i, word);
          if (row != nullptr) widenToFloat32(shape.row.vectorDtype(), row, sum, shape.row.dim);
        }
        for (size_t j = 0; j < shape.row.dim; j++)
          sum[j] += loadAt<float>(write.rows.data(), i * shape.row.dim + j);
      });

  std::vector<std::byte> rows(keys.count() * shape.row.recordBytes());
  for (size_t i = 0; i < keys.count(); i++)
    narrowFromFloat32(shape.row.vectorDtype(), sumOfKey[i], &rows[i * shape.row.recordBytes()],
                      shape.row.dim);
  requireFinite(shape, keys, rows);
  return rows;
}

}  // namespace

std::vector<PreparedWrite> prepareWrites(Shard& shard, std::span<const Write> writes) {
  size_t lastReader = 0;
  for (size_t w = 0; w < writes.size(); w++) {
    validate(shard, writes[w]);
    if (writes[w].kind != WriteKind::kSet) lastReader = w;
  }

  std::vector<PreparedWrite> prepared(writes.size());
  Shard::Room room;
  Pending pending;
  for (size_t w = 0; w < writes.size(); w++) {
    const auto& [kind, keys, given] = writes[w];
    prepared[w].affected = kind == WriteKind::kDelete ? countExisting(shard, keys, pending) : keys.count();
    if (kind == WriteKind::kAdd) prepared[w].sums = resultOfAdding(shard, writes[w], pending);
    if (kind != WriteKind::kDelete && shard.shape().hashed()) addRoomForNewKeys(shard, keys, room);
    const std::byte* rows = kind == WriteKind::kAdd ? prepared[w].sums.data() : given.data();
    for (size_t i = 0; w < lastReader && i < keys.count(); i++)
      pending[keys.bytesAt(i)] =
          kind == WriteKind::kDelete ? nullptr : rows + i * shard.shape().row.recordBytes();
  }
  shard.reserve(room);
  return prepared;
}

}  // namespace hcomd
