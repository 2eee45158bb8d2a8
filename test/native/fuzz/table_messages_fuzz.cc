// Keys and packed answers as they come from a peer are refused, or read within their bytes.
#include "fuzz/input.h"
#include "tables/bag_shares.h"

namespace hcomd::fuzz {
namespace {

void checkSplit(const TableShape& shape, const Keys& keys, const std::vector<Batch>& batches) {
  std::vector<size_t> seen(shape.shardCount);
  for (size_t i = 0; i < keys.count(); i++) {
    const ShardNumber shard = shape.shardOf(keys.wordAt(i));
    const Keys owned(shape, batches[shard].count, batches[shard].keys);
    require(seen[shard] < owned.count() && owned.bytesAt(seen[shard]++) == keys.bytesAt(i));
  }
}

void mergeAnyAnswers(Input& input, const TableShape& shape, const Keys& keys) {
  const std::array<uint32_t, 3> offsets = {0, input.byte(), static_cast<uint32_t>(keys.count())};
  const Pooling pooling{static_cast<PoolingMode>(input.byte() % 3), offsets, {}};
  std::vector<std::vector<std::byte>> answers;
  for (const BagShare& share : splitBags(shape, keys, pooling)) {
    const size_t rightBytes = (share.offsets.size() - 1) * shape.row.dim * sizeof(float) + share.batch.count;
    answers.push_back(input.bytes(input.number(rightBytes) % 1024));
  }
  std::vector<float> output(2 * shape.row.dim);
  std::vector<std::byte> found(keys.count());
  mergeBags({shape,
             keys,
             pooling,
             {answers.begin(), answers.end()},
             std::as_writable_bytes(std::span(output)),
             found,
             shape.row.dim,
             static_cast<Missing>(input.byte() % 3)},
            0, shape.shardCount);
}

}  // namespace

void run(Input& input) {
  TableShape shape{.id = 1, .keyType = static_cast<KeyType>(input.byte() % 3)};
  shape.row = {static_cast<Encoding>(input.byte() % kEncodingNames.size()), 2U * (input.byte() % 10 + 1)};
  shape.rows = input.byte() + 1;
  shape.shardCount = input.byte() % 3 + 1;
  const std::vector<std::byte> bytes = input.bytes(input.byte());
  const Keys keys(shape, input.number(bytes.size() / sizeof(uint64_t)), bytes);
  const std::vector<Batch> batches = splitByShard(shape, keys, {});
  checkSplit(shape, keys, batches);

  if (input.byte() % 2 == 0) return mergeAnyAnswers(input, shape, keys);

  std::vector<std::vector<std::byte>> answers;
  answers.reserve(batches.size());
  for (const Batch& batch : batches) {
    answers.push_back(input.bytes(input.number(batch.count * (shape.row.valueBytes() + 1)) % 1024));
  }
  std::vector<float> output(keys.count() * shape.row.dim);
  std::vector<std::byte> found(keys.count());
  const Lookup lookup{shape,
                      keys,
                      std::nullopt,
                      {answers.begin(), answers.end()},
                      std::as_writable_bytes(std::span(output)),
                      found,
                      shape.row.dim,
                      static_cast<Missing>(input.byte() % 2)};
  runLookup(lookup, [](ShardNumber) { return std::span<const std::byte>(); });
}

}  // namespace hcomd::fuzz
