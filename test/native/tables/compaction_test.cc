#include <random>
#include <set>
#include <thread>

#include "check.h"
#include "tables/nearest.h"
#include "tables/pages.h"
#include "tables/test_table.h"

namespace hcomd {
namespace {

constexpr std::array kHashed = {KeyType::kUint64, KeyType::kString};

// Erases all but about one row in `every`.
void thinOut(const TestTable& table, Model& model, uint32_t every, std::mt19937& random) {
  Model dropped;
  for (const auto& row : model) {
    if (random() % every != 0) dropped.insert(row);
  }
  table.erase(dropped);
  std::erase_if(model, [&](const auto& row) { return dropped.contains(row.first); });
}

Model distinctRows(KeyType keyType, uint64_t count) {
  Model rows;
  for (uint64_t i = 0; i < count; i++) rows[keyNumbered(keyType, i)] = static_cast<float>(i);
  return rows;
}

TEST(compactionKeepsTheRowsAndGivesTheRestBack) {
  for (const KeyType keyType : kHashed) {
    const TestTable table(keyType);
    const Model all = distinctRows(keyType, 20'000);
    Model model = all;
    table.set(all);
    CHECK(!table.shard->isSparse());
    const uint64_t fullBytes = table.heap->usedBytes();
    std::mt19937 random(1);
    thinOut(table, model, 10, random);
    CHECK(table.shard->isSparse());
    table.shard->compact();
    CHECK(table.read(all) == model && !table.shard->isSparse());
    CHECK(table.heap->usedBytes() < fullBytes / 4, table.heap->usedBytes(), " of ", fullBytes);
    table.set(all);
    CHECK(table.read(all) == all);
  }
}

TEST(aWalkComesOnceToEachRowThatOutlivesCompactions) {
  for (const KeyType keyType : kHashed) {
    const TestTable table(keyType);
    Model model = distinctRows(keyType, 4000);
    table.set(model);
    std::mt19937 random(2);
    std::multiset<std::string> seen;
    for (std::optional<Shard::Cursor> cursor = 0; cursor;) {
      const Page page = readPage(*table.shard, {.cursor = *cursor, .mostRows = 100, .mostBytes = 1 << 20});
      const Keys keys = table.keysOf(page.batch);
      for (size_t i = 0; i < keys.count(); i++) seen.emplace(keys.bytesAt(i));
      cursor = page.next;
      for (int times = 0; times < 2 && model.size() > 300; times++) {
        thinOut(table, model, 2, random);
        table.shard->compact();
      }
    }
    for (const auto& row : model) CHECK(seen.count(row.first) == 1);
  }
}

TEST(aCursorFromTooManyCompactionsAgoIsRefused) {
  const TestTable table(KeyType::kUint64);
  table.set(distinctRows(KeyType::kUint64, 10));
  PageRequest request{.mostRows = 1, .mostBytes = 100};
  request.cursor = readPage(*table.shard, request).next.value_or(0);
  for (int times = 0; times < 16; times++) table.shard->compact();
  CHECK(loadAt<float>(readPage(*table.shard, request).batch.rows.data(), 0) == 1);
  table.shard->compact();
  CHECK_THROWS(code::kConflict, readPage(*table.shard, request));
}

TEST(readersBesideCompactionsGetTheirOwnRows) {
  const TestTable table(KeyType::kString);
  const Model others = numberedRows(KeyType::kString, 1000, 5000, -1);
  const Model kept = distinctRows(KeyType::kString, 200);
  table.set(others);
  table.set(kept);
  const Batch batch = table.batchOf(kept);
  std::atomic<bool> done = false;
  const std::jthread writer([&] {
    for (int round = 0; round < 10; round++) {
      table.erase(others);
      table.shard->compact();
      table.set(others);
    }
    done = true;
  });
  std::vector<std::byte> answer(batch.count * (sizeof(float) + 1));
  const std::array query = {1.0F};
  while (!done) {
    table.shard->answer(table.keysOf(batch), answer);
    CHECK(std::equal(batch.rows.begin(), batch.rows.end(), answer.begin()));
    const Batch best = findNearest(*table.shard, query, 2, Metric::kDot, [] { return true; });
    CHECK(table.keysOf(best).bytesAt(1) == keyNumbered(KeyType::kString, 198));
  }
}

}  // namespace
}  // namespace hcomd
