// String keys as a request gives them are refused, or stored. Whatever is then deleted or compacted, pages
// and a snapshot give back what a map would, and no cursor leads outside the shard.
#include <cstring>

#include "fuzz/input.h"
#include "tables/pages.h"
#include "tables/request_arrays.h"
#include "tables/snapshot.h"
#include "tables/test_table.h"

namespace hcomd::fuzz {
namespace {

constexpr size_t kMostKeyBytes = 200;

template <typename Integer>
std::vector<uint32_t> offsetsOf(Input& input, Dtype dtype) {
  std::vector<Integer> given(input.byte() % 16);
  uint64_t end = 0;
  for (Integer& offset : given) {
    offset = static_cast<Integer>(input.number(end));
    end += input.byte();
  }
  std::vector<uint32_t> offsets = narrowOffsets("keyOffsets", dtype, std::as_bytes(std::span(given)));
  require(std::ranges::equal(given, offsets, [](Integer a, uint32_t b) { return std::cmp_equal(a, b); }));
  return offsets;
}

Model rowsOfRequest(Input& input, const TableShape& shape) {
  const std::vector<uint32_t> offsets = input.byte() % 2 == 0 ? offsetsOf<int32_t>(input, Dtype::kInt32)
                                                              : offsetsOf<int64_t>(input, Dtype::kInt64);
  const std::vector<std::byte> text = input.bytes(input.number(offsets.empty() ? 0 : offsets.back()) % 4096);
  const std::vector<std::byte> packed = packStringKeys(offsets, text, kMostKeyBytes);
  const Keys keys(shape, offsets.size() - 1, packed);
  Model rows;
  for (size_t i = 0; i < keys.count(); i++) {
    require(keys.bytesAt(i).size() == offsets[i + 1] - offsets[i] && keys.bytesAt(i).size() <= kMostKeyBytes);
    rows[std::string(keys.bytesAt(i))] = input.byte();
  }
  return rows;
}

void addOnce(Model& rows, const TestTable& table, const Batch& batch) {
  const Keys keys = table.keysOf(batch);
  for (size_t i = 0; i < keys.count(); i++) {
    float value = 0;
    std::memcpy(&value, batch.rows.data() + i * sizeof value, sizeof value);
    require(rows.emplace(keys.bytesAt(i), value).second);
  }
}

Model rowsOfPages(const TestTable& table, size_t mostRows, size_t mostBytes) {
  Model rows;
  for (std::optional<Shard::Cursor> cursor = 0; cursor;) {
    const Page page = readPage(*table.shard, {*cursor, mostRows, mostBytes});
    addOnce(rows, table, page.batch);
    cursor = page.next;
  }
  return rows;
}

void change(Input& input, const TestTable& table, Model& model) {
  const uint8_t kind = input.byte() % 4;
  if (kind == 0) return table.shard->compact();
  Model rows;
  if (kind == 1) {
    std::ranges::copy_if(model, std::inserter(rows, rows.end()),
                         [&](auto&) { return input.byte() % 2 == 0; });
    require(table.erase(rows) == rows.size());
    for (const auto& [key, value] : rows) model.erase(key);
    return;
  }
  try {
    rows = rowsOfRequest(input, table.shape);
  } catch (const Error&) {
    return;
  }
  table.set(rows);
  for (const auto& [key, value] : rows) model[key] = value;
}

}  // namespace

void run(Input& input) {
  const TestTable table(KeyType::kString);
  // It does not own the shard, which outlives it.
  const std::shared_ptr<Shard> shard(std::shared_ptr<void>(), table.shard.get());
  Model model;
  for (int left = input.byte() % 8; left > 0; left--) change(input, table, model);

  const Model atCut = model;
  Snapshot snapshot(shard);
  Model saved;
  for (int left = input.byte() % 8; left > 0; left--) {
    change(input, table, model);
    addOnce(saved, table, snapshot.take(input.byte() + 1));
  }
  for (Batch rest; (rest = snapshot.take(1024)).count > 0;) addOnce(saved, table, rest);
  require(saved == atCut && table.read(model) == model);
  const size_t mostRows = input.byte() + 1;
  require(rowsOfPages(table, mostRows, input.byte() + 1) == model);

  Model some;
  addOnce(some, table, readPage(*shard, {input.number(0), mostRows, 1024}).batch);
  require(std::ranges::includes(model, some));
}

}  // namespace hcomd::fuzz
