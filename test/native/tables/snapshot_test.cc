#include "tables/snapshot.h"

#include <random>
#include <thread>

#include "check.h"
#include "tables/test_table.h"

namespace hcomd {
namespace {

std::shared_ptr<Shard> borrowed(const TestTable& table) {
  return {std::shared_ptr<void>(), table.shard.get()};
}

// False when there was nothing left.
bool takeInto(Model& taken, Snapshot& snapshot, const TestTable& table, size_t mostBytes) {
  const Batch batch = snapshot.take(mostBytes);
  for (size_t i = 0; i < batch.count; i++) {
    const bool isNew =
        taken.emplace(table.keysOf(batch).bytesAt(i), loadAt<float>(batch.rows.data(), i)).second;
    CHECK(isNew, "a row came twice");
  }
  return batch.count > 0;
}

// Writes, deletes or compacts.
void changeAtRandom(const TestTable& table, Model& model, std::mt19937& random) {
  const Model rows =
      numberedRows(table.shape.keyType, random() % 3000, random() % 300, static_cast<float>(random() % 1000));
  const auto choice = random() % 8;
  if (choice == 0) table.shard->compact();
  if (choice >= 1 && choice < 4) {
    table.erase(rows);
    for (const auto& [key, value] : rows) model.erase(key);
  }
  if (choice >= 4) {
    table.set(rows);
    for (const auto& [key, value] : rows) model[key] = value;
  }
}

TEST(overlappingSnapshotsEachGiveTheRowsOfTheirInstant) {
  for (unsigned seed = 0; seed < 8; seed++) {
    const TestTable table(seed % 2 == 0 ? KeyType::kString : KeyType::kUint64);
    std::mt19937 random(seed);
    Model model = numberedRows(table.shape.keyType, 0, 2500, -1);
    table.set(model);
    const Model atFirst = model;
    Snapshot first(borrowed(table));
    for (int i = 0; i < 5; i++) changeAtRandom(table, model, random);
    const Model atSecond = model;
    Snapshot second(borrowed(table));
    CHECK(first.rowCount() == atFirst.size() && second.rowCount() == atSecond.size());

    Model ofFirst;
    Model ofSecond;
    while (takeInto(ofFirst, first, table, 12 * (1 + random() % 200))) {
      changeAtRandom(table, model, random);
      takeInto(ofSecond, second, table, 100);
    }
    while (takeInto(ofSecond, second, table, 1 << 20)) continue;
    CHECK(ofFirst == atFirst && ofSecond == atSecond, "seed ", seed);
    CHECK(first.keptBytes() == 0 && table.read(model) == model);
  }
}

TEST(rowsAreTakenWhileAnotherThreadChangesThem) {
  const TestTable table(KeyType::kString);
  Model model = numberedRows(KeyType::kString, 0, 3000, -1);
  table.set(model);
  const Model before = model;
  Snapshot snapshot(borrowed(table));
  const std::jthread writer([&](const std::stop_token& stop) {
    std::mt19937 random(1);
    while (!stop.stop_requested()) changeAtRandom(table, model, random);
  });
  Model taken;
  while (takeInto(taken, snapshot, table, 500)) continue;
  CHECK(taken == before);
}

TEST(withoutRoomForCopiesTheSnapshotFailsAndTheWriteLands) {
  const TestTable table(KeyType::kUint64, 4 << 20);
  table.set(numberedRows(KeyType::kUint64, 0, 40'000, 1));
  const auto rest = table.heap->allocate(table.heap->limitBytes() - table.heap->usedBytes() - (300 << 10));
  const uint64_t usedBytes = table.heap->usedBytes();
  Snapshot snapshot(borrowed(table));
  const Model later = numberedRows(KeyType::kUint64, 0, 40'000, 2);
  table.set(later);
  CHECK(table.read(later) == later);
  CHECK_THROWS(code::kOutOfMemory, snapshot.take(100));
  CHECK(table.heap->usedBytes() == usedBytes);
}

}  // namespace
}  // namespace hcomd
