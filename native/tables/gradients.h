#pragma once

#include <optional>

#include "kernels/gather.h"
#include "tables/batch.h"

// The backward pass of a lookup: from a gradient for each bag, or each key, to one for each distinct key.
namespace hcomd {

// One lookup of a table, with the gradient of what it gave.
struct LookupGradient {
  Keys keys;
  // `sum` or `mean`.
  std::optional<Pooling> pooling;
  // Rows of float32 at any alignment, `stride` floats apart.
  std::span<const std::byte> gradients;
  size_t stride = 0;
  // A byte per key, zero for one that the lookup left out. Empty if it left none out.
  std::span<const std::byte> counted;
};

struct SummedGradients {
  // By shard.
  std::vector<BatchPlace> batches;
  // Of the sums. Not finite if they, or the gradients of empty bags, are not.
  float largest = 0;
};

// `room` is aligned. It needs a float32 row and a key for each key, and 8 bytes for each shard.
SummedGradients sumGradients(const TableShape& shape, std::span<const LookupGradient> lookups, float scale,
                             std::span<std::byte> room);

}  // namespace hcomd
