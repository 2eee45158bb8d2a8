#pragma once

#include "tables/lookup.h"

// Pooling for a reader that cannot map every shard. Each shard's owner pools its keys of each bag, so what
// travels grows with the bags and not with the keys.
namespace hcomd {

// One shard's keys, and the bags that have any of them.
struct BagShare {
  Batch batch;
  std::vector<uint32_t> offsets{0};
  std::vector<float> weights;
};

std::vector<BagShare> splitBags(const TableShape& shape, const Keys& keys, const Pooling& pooling);

// Merges the answers of the shards from `first` up to `end` into the output, which must have those of all
// shards before them. An answer is that shard's share pooled by `sum` or `max`, then a byte per key that says
// whether it was found. Gives the position of their first absent key.
std::optional<size_t> mergeBags(const Lookup& lookup, ShardNumber first, ShardNumber end);

}  // namespace hcomd
