#include "tables/shard.h"

#include <random>

#include "check.h"
#include "tables/test_table.h"

namespace hcomd {
namespace {

TEST(setsAndDeletesFollowAMap) {
  for (const KeyType keyType : {KeyType::kUint64, KeyType::kString}) {
    const TestTable table(keyType);
    const Model everyKey = numberedRows(keyType, 0, 4000, 0);
    Model model;
    std::mt19937 random(1);
    for (int step = 0; step < 200; step++) {
      Model rows;
      for (size_t i = random() % 400; i > 0; i--)
        rows[keyNumbered(keyType, random() % 4000)] = static_cast<float>(step);
      if (random() % 5 < 2) {
        size_t existed = 0;
        for (const auto& row : rows) existed += model.erase(row.first);
        CHECK(table.erase(rows) == existed, "step ", step);
      } else {
        table.set(rows);
        for (const auto& [key, value] : rows) model[key] = value;
      }
      CHECK(table.shard->rowCount() == model.size(), "step ", step);
      if (step % 20 == 19) CHECK(table.read(everyKey) == model, "step ", step);
    }
  }
}

TEST(anAddSeesTheWritesBeforeItInItsGroup) {
  const TestTable table(KeyType::kString);
  table.set({{"a", 1}});
  const Batch batch = table.batchOf({{"a", 10}});
  std::array<std::array<std::byte, 16>, 3> rooms{};
  const auto add = [&](size_t room) {
    return Write{WriteKind::kAdd, table.keysOf(batch), batch.rows, rooms[room]};
  };
  const std::vector<Write> group = {add(0), add(1), {WriteKind::kDelete, table.keysOf(batch)}, add(2)};
  const auto results = prepareWrites(*table.shard, group);
  CHECK(loadAt<float>(rooms[0].data(), 0) == 11);
  CHECK(loadAt<float>(rooms[1].data(), 0) == 21);
  CHECK(loadAt<float>(rooms[2].data(), 0) == 10);
  CHECK(results[2].affected == 1);
  CHECK(table.read({{"a", 0}}).at("a") == 1);
}

TEST(oneHeapHoldsSeveralShardsOfATable) {
  const TableShape shape{.id = 7, .keyType = KeyType::kIndex, .row = {.dim = 1}, .rows = 7, .shardCount = 3};
  const auto heap = std::make_shared<Heap>(1 << 20);
  const std::vector<uint64_t> words = {6, 5, 4, 3, 2, 1, 0};
  const std::vector<float> values(words.begin(), words.end());
  const Keys keys(shape, words.size(), std::as_bytes(std::span(words)));
  std::vector<std::unique_ptr<Shard>> shards;
  for (const Batch& batch :
       splitByShard(shape, keys, std::as_bytes(std::span(values)), std::array{sizeof(float)})) {
    shards.push_back(std::make_unique<Shard>(heap, shape, shards.size()));
    shards.back()->set({shape, batch.count, batch.keys}, batch.rows);
  }
  std::vector<float> read(words.size());
  const Lookup lookup{shape, keys, std::nullopt, {{}, {}, {}}, std::as_writable_bytes(std::span(read))};
  const auto heapOf = [&](ShardNumber) { return heap->bytes(); };
  CHECK(runLookup(lookup, heapOf).ask.empty() && read == values);
  shards[1].reset();
  CHECK(runLookup(lookup, heapOf).ask == std::vector<ShardNumber>{1});
}

TEST(keysOfEveryLengthComeAndGoInAFullHeap) {
  const TestTable table(KeyType::kString, 1 << 20);
  std::mt19937 random(1);
  Model model;
  size_t refusals = 0;
  for (uint64_t step = 0; step < 300; step++) {
    Model rows;
    for (int i = 0; i < 20; i++)
      rows[std::string(random() % (1 + step * 10), 'k') + std::to_string(random())] = step;
    try {
      table.set(rows);
      model.merge(rows);
    } catch (const Error&) {
      refusals++;
      Model dropped;
      for (const auto& row : model) {
        if (random() % 3 != 0) dropped.insert(row);
      }
      table.erase(dropped);
      std::erase_if(model, [&](const auto& row) { return dropped.contains(row.first); });
    }
  }
  CHECK(table.read(model) == model && refusals > 0 && refusals < 100, refusals, " refusals");
}

TEST(deletedKeysMakeRoomForOthers) {
  const TestTable table(KeyType::kString);
  uint64_t settledBytes = 0;
  for (uint64_t round = 0; round < 40; round++) {
    const Model rows = numberedRows(KeyType::kString, 1'200'000 + round * 900, 900, 1);
    table.set(rows);
    table.erase(rows);
    if (round == 4) settledBytes = table.shard->heapBytes();
  }
  CHECK(table.shard->heapBytes() == settledBytes, table.shard->heapBytes(), " after ", settledBytes);
}

TEST(aWritePastTheLimitChangesNothing) {
  const TestTable table(KeyType::kUint64, 1 << 20);
  const Model kept = numberedRows(KeyType::kUint64, 0, 10, 1);
  table.set(kept);
  const uint64_t usedBytes = table.heap->usedBytes();
  CHECK_THROWS(code::kOutOfMemory, table.set(numberedRows(KeyType::kUint64, 0, 60'000, 2)));
  CHECK(table.heap->usedBytes() == usedBytes);
  CHECK(table.read(kept) == kept);
}

TEST(aDroppedShardCannotBeRead) {
  TestTable table(KeyType::kUint64);
  const Model rows = numberedRows(KeyType::kUint64, 0, 10, 1);
  table.set(rows);
  table.shard.reset();
  CHECK_THROWS(code::kRankUnavailable, table.read(rows));
  CHECK(table.heap->usedBytes() == 0);
}

TEST(aShardLeftInMidChangeCannotBeRead) {
  const TestTable table(KeyType::kUint64);
  const Model rows = numberedRows(KeyType::kUint64, 0, 10, 1);
  table.set(rows);
  reinterpret_cast<ShardEntry*>(table.heap->bytes().data())[table.shape.id].sequence++;
  CHECK_THROWS(code::kRankUnavailable, table.read(rows));
}

}  // namespace
}  // namespace hcomd
