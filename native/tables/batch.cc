#include "tables/batch.h"

#include <numeric>

namespace hcomd {
namespace {

void append(std::vector<std::byte>& target, std::span<const std::byte> bytes) {
  target.insert(target.end(), bytes.begin(), bytes.end());
}

}  // namespace

Keys::Keys(const TableShape& shape, size_t count, std::span<const std::byte> bytes)
    : count_(count), bytes_(bytes), areStrings_(shape.keyType == KeyType::kString) {
  const auto malformed = [&] {
    return Error(code::kInvalidRequest, text(bytes.size(), " bytes are not ", count, " keys"));
  };
  const size_t fixedBytes = areStrings_ ? sizeof(uint32_t) : sizeof(uint64_t);
  if (count > bytes.size() / fixedBytes) throw malformed();
  size_t textBytes = 0;
  for (size_t i = 0; areStrings_ && i < count; i++) {
    if (endAt(i) < textBytes || endAt(i) - textBytes > kMaxStringBytes) throw malformed();
    textBytes = endAt(i);
  }
  if (bytes.size() != count * fixedBytes + textBytes) throw malformed();

  if (shape.hashed()) return;
  for (size_t i = 0; i < count; i++) {
    if (loadAt<uint64_t>(bytes.data(), i) < shape.rows) continue;
    throw Error(code::kOutOfRange, text("keys[", i, "] is ", static_cast<int64_t>(wordAt(i)),
                                        ", but this table's keys are 0 to ", shape.rows - 1));
  }
}

BatchBuilder::BatchBuilder(bool stringKeys, size_t expectedRowBytes) : stringKeys_(stringKeys) {
  batch_.rows.reserve(expectedRowBytes);
}

void BatchBuilder::add(std::string_view key, std::span<const std::byte> row) {
  append(stringKeys_ ? text_ : batch_.keys, std::as_bytes(std::span(key)));
  if (stringKeys_) {
    const auto end = static_cast<uint32_t>(text_.size());
    append(batch_.keys, std::as_bytes(std::span(&end, 1)));
  }
  append(batch_.rows, row);
  batch_.count++;
}

Batch BatchBuilder::finish() {
  append(batch_.keys, text_);
  return std::move(batch_);
}

std::vector<Batch> splitByShard(const TableShape& shape, const Keys& keys, std::span<const std::byte> rows,
                                std::span<const size_t> columnBytes) {
  const size_t rowBytes = std::reduce(columnBytes.begin(), columnBytes.end());
  if (rows.size() != keys.count() * rowBytes)
    throw Error(code::kInvalidRequest, text(rows.size(), " bytes are not ", keys.count(), " rows"));
  std::vector<ShardNumber> shards(keys.count());
  std::vector<size_t> counts(shape.shardCount);
  for (size_t i = 0; i < keys.count(); i++) counts[shards[i] = shape.shardOf(keys.wordAt(i))]++;

  std::vector<BatchBuilder> builders;
  builders.reserve(shape.shardCount);
  for (const size_t count : counts) builders.emplace_back(keys.areStrings(), count * rowBytes);
  for (size_t i = 0; i < keys.count(); i++) builders[shards[i]].add(keys.bytesAt(i), {});

  std::vector<Batch> batches;
  batches.reserve(shape.shardCount);
  for (BatchBuilder& builder : builders) batches.push_back(builder.finish());
  for (const size_t bytes : columnBytes) {
    for (size_t i = 0; i < keys.count(); i++) append(batches[shards[i]].rows, rows.subspan(i * bytes, bytes));
    rows = rows.subspan(keys.count() * bytes);
  }
  return batches;
}

}  // namespace hcomd
