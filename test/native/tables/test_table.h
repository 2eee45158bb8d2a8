#pragma once

#include <map>

#include "tables/lookup.h"
#include "tables/write_group.h"

namespace hcomd {

using Model = std::map<std::string, float>;

// Rows of one float.
class TestTable {
 public:
  explicit TestTable(KeyType keyType, uint64_t limitBytes = 64 << 20)
      : shape{.id = 7, .keyType = keyType, .row = {.dim = 1}, .shardCount = 1},
        heap(std::make_shared<Heap>(limitBytes)),
        shard(std::make_unique<Shard>(heap, shape, 0)) {}

  Batch batchOf(const Model& rows) const {
    BatchBuilder builder(shape.keyType == KeyType::kString, 0);
    for (const auto& [key, value] : rows) builder.add(key, std::as_bytes(std::span(&value, 1)));
    return builder.finish();
  }

  Keys keysOf(const Batch& batch) const { return {shape, batch.count, batch.keys}; }

  void set(const Model& rows) const {
    const Batch batch = batchOf(rows);
    const Write write{WriteKind::kSet, keysOf(batch), batch.rows};
    prepareWrites(*shard, {&write, 1});
    shard->set(write.keys, write.rows);
  }

  size_t erase(const Model& rows) const {
    const Batch batch = batchOf(rows);
    return shard->erase(keysOf(batch));
  }

  // Those of `wanted` that exist, read as a peer would.
  Model read(const Model& wanted) const {
    const Batch batch = batchOf(wanted);
    std::vector<float> values(batch.count);
    std::vector<std::byte> found(batch.count);
    const Lookup lookup{shape, keysOf(batch), std::nullopt, {{}}, std::as_writable_bytes(std::span(values)),
                        found};
    if (!runLookup(lookup, [&](ShardNumber) { return heap->bytes(); }).ask.empty()) throw unavailable(0);
    Model rows;
    for (size_t i = 0; i < batch.count; i++) {
      if (found[i] != std::byte{0}) rows.emplace(lookup.keys.bytesAt(i), values[i]);
    }
    return rows;
  }

  const TableShape shape;
  const std::shared_ptr<Heap> heap;
  std::unique_ptr<Shard> shard;
};

inline std::string keyNumbered(KeyType keyType, uint64_t number) {
  if (keyType == KeyType::kString) return std::string(number % 300, 'k') + std::to_string(number);
  return {reinterpret_cast<const char*>(&number), sizeof number};
}

inline Model numberedRows(KeyType keyType, uint64_t first, uint64_t count, float value) {
  Model rows;
  for (uint64_t i = 0; i < count; i++) rows[keyNumbered(keyType, first + i)] = value;
  return rows;
}

}  // namespace hcomd
