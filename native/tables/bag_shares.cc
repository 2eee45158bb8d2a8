#include "tables/bag_shares.h"

#include <cmath>
#include <utility>

namespace hcomd {
namespace {

// Calls `visit(shard, bag, i, opensBag)` for each key. `opensBag` is for the shard's first key in the bag.
template <typename Visit>
void walkBags(const TableShape& shape, const Keys& keys, const Pooling& pooling, const Visit& visit) {
  std::vector<size_t> lastBags(shape.shardCount, SIZE_MAX);
  for (size_t bag = 0; bag + 1 < pooling.offsets.size(); bag++) {
    for (size_t i = pooling.offsets[bag]; i < pooling.offsets[bag + 1]; i++) {
      const ShardNumber shard = shape.shardOf(keys.wordAt(i));
      visit(shard, bag, i, std::exchange(lastBags[shard], bag) != bag);
    }
  }
}

void mergeRow(const std::byte* partial, size_t dim, PoolingMode mode, float* __restrict pooled) {
  if (mode != PoolingMode::kMax) {
    for (size_t j = 0; j < dim; j++) pooled[j] += loadAt<float>(partial, j);
  } else {
    for (size_t j = 0; j < dim; j++) {
      const auto value = loadAt<float>(partial, j);
      pooled[j] = std::isnan(value) ? value : std::max(pooled[j], value);
    }
  }
}

// Whether key `i`, whose shard has been merged, is one of its bag.
bool counts(const Lookup& lookup, size_t i) {
  return lookup.missing != Missing::kSkip || lookup.found[i] != kAbsent;
}

void finishBags(const Lookup& lookup) {
  const Pooling& pooling = *lookup.pooling;
  for (size_t bag = 0; bag < pooling.bagCount(); bag++) {
    uint32_t size = 0;
    for (size_t i = pooling.offsets[bag]; i < pooling.offsets[bag + 1]; i++)
      size += counts(lookup, i) ? 1 : 0;
    float* pooled = lookup.floats().at(bag);
    if (size == 0) std::fill_n(pooled, lookup.shape.row.dim, 0.0F);
    if (size < 2 || pooling.mode != PoolingMode::kMean) continue;
    for (size_t j = 0; j < lookup.shape.row.dim; j++) pooled[j] /= static_cast<float>(size);
  }
  std::ranges::replace(lookup.found, kUnavailable, kAbsent);
}

// Where a shard's next bag, and the next of its found bytes, are in its answer.
struct Cursor {
  size_t bagAt = 0;
  size_t foundAt = 0;
  size_t keyCount = 0;
  // The partial result of the present bag, until it is merged.
  const std::byte* partial = nullptr;
};

}  // namespace

std::vector<BagShare> splitBags(const TableShape& shape, const Keys& keys, const Pooling& pooling) {
  pooling.validate(keys.count());
  std::vector<BagShare> shares;
  for (Batch& batch : splitByShard(shape, keys)) shares.push_back({std::move(batch)});
  const auto add = [&](ShardNumber shard, size_t /*bag*/, size_t i, bool opensBag) {
    BagShare& share = shares[shard];
    if (opensBag) share.offsets.push_back(share.offsets.back());
    share.offsets.back()++;
    if (!pooling.weights.empty()) share.weights.push_back(pooling.weights[i]);
  };
  walkBags(shape, keys, pooling, add);
  return shares;
}

std::optional<size_t> mergeBags(const Lookup& lookup, ShardNumber first, ShardNumber end) {
  lookup.validate();
  if (!lookup.pooling || (lookup.missing == Missing::kSkip && lookup.found.size() != lookup.keys.count()))
    throw Error(code::kInternal, "a lookup's buffers do not match its bags");
  const TableShape& shape = lookup.shape;
  const Pooling& pooling = *lookup.pooling;
  const auto& answers = lookup.answers;
  const size_t dim = shape.row.dim;
  const size_t bagBytes = dim * sizeof(float);
  std::vector<Cursor> cursors(shape.shardCount);
  std::vector<bool> begun(pooling.offsets.size());
  walkBags(shape, lookup.keys, pooling, [&](ShardNumber shard, size_t bag, size_t i, bool opensBag) {
    if (shard < first && counts(lookup, i)) begun[bag] = true;
    cursors[shard].foundAt += opensBag ? bagBytes : 0;
    cursors[shard].keyCount++;
  });
  for (ShardNumber shard = first; shard < end; shard++) {
    if (answers[shard].size() != cursors[shard].foundAt + cursors[shard].keyCount)
      throw Error(code::kInternal,
                  text("the owner of shard ", shard, " answered with other bags than it was asked for"));
  }

  std::optional<size_t> firstMissing;
  walkBags(shape, lookup.keys, pooling, [&](ShardNumber shard, size_t bag, size_t i, bool opensBag) {
    if (shard < first || shard >= end) return;
    Cursor& cursor = cursors[shard];
    const std::byte presence = answers[shard][cursor.foundAt++];
    if (!lookup.found.empty()) lookup.found[i] = presence;
    if (presence == kAbsent && !firstMissing) firstMissing = i;
    if (opensBag) cursor.partial = &answers[shard][std::exchange(cursor.bagAt, cursor.bagAt + bagBytes)];
    if (cursor.partial == nullptr || !counts(lookup, i)) return;
    const std::byte* partial = std::exchange(cursor.partial, nullptr);
    if (begun[bag]) mergeRow(partial, dim, pooling.mode, lookup.floats().at(bag));
    if (!begun[bag]) std::memcpy(lookup.floats().at(bag), partial, bagBytes);
    begun[bag] = true;
  });
  if (end == shape.shardCount) finishBags(lookup);
  return firstMissing;
}

}  // namespace hcomd
