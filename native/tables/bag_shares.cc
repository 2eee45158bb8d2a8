#include "tables/bag_shares.h"

#include <utility>

namespace hcomd {
namespace {

// Calls `visit(owner, bag, i, opensBag)` for each key. `opensBag` is for the owner's first key in the bag.
template <typename Visit>
void walkBags(const TableShape& shape, const Keys& keys, const Pooling& pooling, const Visit& visit) {
  std::vector<size_t> lastBags(shape.worldSize, SIZE_MAX);
  for (size_t bag = 0; bag + 1 < pooling.offsets.size(); bag++) {
    for (size_t i = pooling.offsets[bag]; i < pooling.offsets[bag + 1]; i++) {
      const Rank owner = shape.ownerOf(keys.wordAt(i));
      visit(owner, bag, i, std::exchange(lastBags[owner], bag) != bag);
    }
  }
}

void mergeRow(const std::byte* partial, size_t dim, PoolingMode mode, float* __restrict pooled) {
  if (mode != PoolingMode::kMax) {
    for (size_t j = 0; j < dim; j++) pooled[j] += loadAt<float>(partial, j);
  } else {
    for (size_t j = 0; j < dim; j++) pooled[j] = std::max(pooled[j], loadAt<float>(partial, j));
  }
}

// Where the next of an owner's bags, and the next of its found bytes, are in its answer.
struct Cursor {
  size_t bagAt = 0;
  size_t foundAt = 0;
  size_t keyCount = 0;
};

}  // namespace

std::vector<BagShare> splitBags(const TableShape& shape, const Keys& keys, const Pooling& pooling) {
  pooling.validate(keys.count());
  std::vector<BagShare> shares;
  for (Batch& batch : splitByOwner(shape, keys, {})) shares.push_back({std::move(batch)});
  const auto add = [&](Rank owner, size_t /*bag*/, size_t i, bool opensBag) {
    BagShare& share = shares[owner];
    if (opensBag) share.offsets.push_back(share.offsets.back());
    share.offsets.back()++;
    if (!pooling.weights.empty()) share.weights.push_back(pooling.weights[i]);
  };
  walkBags(shape, keys, pooling, add);
  return shares;
}

std::optional<size_t> mergeBags(const Lookup& lookup, Rank first, Rank end) {
  lookup.validate();
  const TableShape& shape = lookup.shape;
  const Pooling& pooling = *lookup.pooling;
  const auto& answers = lookup.answers;
  const size_t dim = shape.dim;
  const size_t bagBytes = dim * sizeof(float);
  std::vector<Cursor> cursors(shape.worldSize);
  std::vector<bool> begun(pooling.offsets.size());
  walkBags(shape, lookup.keys, pooling, [&](Rank owner, size_t bag, size_t /*i*/, bool opensBag) {
    if (owner < first) begun[bag] = true;
    cursors[owner].foundAt += opensBag ? bagBytes : 0;
    cursors[owner].keyCount++;
  });
  for (Rank rank = first; rank < end; rank++) {
    if (answers[rank].size() != cursors[rank].foundAt + cursors[rank].keyCount)
      throw Error(code::kInternal, text("rank ", rank, " answered with other bags than it was asked for"));
  }

  auto* pooled = reinterpret_cast<float*>(lookup.output.data());
  if (first == 0) std::ranges::fill(lookup.output, std::byte{0});
  std::optional<size_t> firstMissing;
  walkBags(shape, lookup.keys, pooling, [&](Rank owner, size_t bag, size_t i, bool opensBag) {
    if (owner < first || owner >= end) return;
    const std::byte isFound = answers[owner][cursors[owner].foundAt++];
    if (!lookup.found.empty()) lookup.found[i] = isFound;
    if (isFound == std::byte{0} && !firstMissing) firstMissing = i;
    if (!opensBag) return;
    const std::byte* partial = &answers[owner][cursors[owner].bagAt];
    cursors[owner].bagAt += bagBytes;
    if (begun[bag]) mergeRow(partial, dim, pooling.mode, pooled + bag * dim);
    if (!begun[bag]) std::memcpy(pooled + bag * dim, partial, bagBytes);
    begun[bag] = true;
  });
  if (end == shape.worldSize && pooling.mode == PoolingMode::kMean)
    divideByBagSizes(pooling.offsets, dim, pooled);
  return firstMissing;
}

}  // namespace hcomd
