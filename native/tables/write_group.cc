#include "tables/write_group.h"

#include <unordered_map>

#include "kernels/convert.h"

namespace hcomd {
namespace {

// The rows as the group's earlier writes will leave them; null for a deleted one.
using Pending = std::unordered_map<std::string_view, const std::byte*>;

void validate(const Shard& shard, const Write& write) {
  const TableShape& shape = shard.shape();
  const size_t valueBytes = write.kind == WriteKind::kAdd ? sizeof(float) : sizeOf(shape.dtype);
  const size_t expected = write.kind == WriteKind::kDelete ? 0 : write.keys.count() * shape.dim * valueBytes;
  if (write.rows.size() != expected) throw Error(code::kInternal, "the rows do not match the keys");
  shard.requireOwned(write.keys);
}

void addRoomForNewKeys(const Shard& shard, const Keys& keys, Shard::Room& room) {
  const ShardView view = shard.view();
  forEachKey(
      shard.shape(), keys, [&](uint64_t) { return &view; },
      [&](size_t i, uint64_t word) {
        if (view.find(keys, i, word) != nullptr) return;
        const size_t textBytes = keys.areStrings() ? KeyText::placeBytes(keys.bytesAt(i).size()) : 0;
        room = {room.rows + 1, room.textBytes + textBytes, std::max(room.longestText, textBytes)};
      });
}

// Duplicates are summed in float32, so a 16-bit row is rounded once per write.
std::vector<std::byte> resultOfAdding(const Shard& shard, const Write& write, const Pending& pending) {
  const TableShape& shape = shard.shape();
  const ShardView view = shard.view();
  const Keys& keys = write.keys;
  std::vector<float> sums(keys.count() * shape.dim);
  std::vector<float*> sumOfKey(keys.count());
  std::unordered_map<std::string_view, float*> seen(keys.count());
  forEachKey(
      shape, keys, [&](uint64_t) { return &view; },
      [&](size_t i, uint64_t word) {
        const auto [entry, isFirst] = seen.try_emplace(keys.bytesAt(i), &sums[i * shape.dim]);
        float* sum = sumOfKey[i] = entry->second;
        if (isFirst) {
          const auto earlier = pending.find(keys.bytesAt(i));
          const std::byte* row = earlier != pending.end() ? earlier->second : view.find(keys, i, word);
          if (row != nullptr) widenToFloat32(shape.dtype, row, sum, shape.dim);
        }
        for (size_t j = 0; j < shape.dim; j++) sum[j] += loadAt<float>(write.rows.data(), i * shape.dim + j);
      });

  std::vector<std::byte> rows(keys.count() * shape.rowBytes());
  for (size_t i = 0; i < keys.count(); i++)
    narrowFromFloat32(shape.dtype, sumOfKey[i], &rows[i * shape.rowBytes()], shape.dim);
  return rows;
}

}  // namespace

std::vector<std::vector<std::byte>> prepareWrites(Shard& shard, std::span<const Write> writes) {
  Shard::Room room;
  size_t lastAdd = 0;
  for (size_t w = 0; w < writes.size(); w++) {
    validate(shard, writes[w]);
    if (writes[w].kind == WriteKind::kAdd) lastAdd = w;
    if (writes[w].kind != WriteKind::kDelete && shard.shape().hashed())
      addRoomForNewKeys(shard, writes[w].keys, room);
  }
  shard.reserve(room);

  std::vector<std::vector<std::byte>> results(writes.size());
  Pending pending;
  for (size_t w = 0; w < writes.size(); w++) {
    const Write& write = writes[w];
    if (write.kind == WriteKind::kAdd) results[w] = resultOfAdding(shard, write, pending);
    const std::byte* rows = write.kind == WriteKind::kAdd ? results[w].data() : write.rows.data();
    for (size_t i = 0; w < lastAdd && i < write.keys.count(); i++) {
      pending[write.keys.bytesAt(i)] =
          write.kind == WriteKind::kDelete ? nullptr : rows + i * shard.shape().rowBytes();
    }
  }
  return results;
}

}  // namespace hcomd
