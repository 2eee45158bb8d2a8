#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "kernels/gather.h"
#include "tables/batch.h"

namespace hcomd {

struct Lookup {
  TableShape shape;
  Keys keys;
  std::optional<Pooling> pooling;
  // By shard: what its owner answered for its keys, in their order, if it has been asked.
  std::vector<std::span<const std::byte>> answers;
  // The rows in the table's dtype, or the pooled bags as aligned float32.
  std::span<std::byte> output;
  // A byte per key, or empty.
  std::span<std::byte> found;
  // Any thread. The lookup ends with CANCELLED once this says no.
  GoOn wanted = [] { return true; };

  // Throws unless the buffers fit the keys.
  void validate() const;
};

struct LookupResult {
  // Shards that could not be read from here. Unless empty, the output is void: ask their owners and repeat.
  std::vector<ShardNumber> ask;
  std::optional<size_t> firstMissing;
};

// The heap that holds a shard while it may be read directly, and otherwise empty.
using HeapOf = std::function<std::span<const std::byte>(ShardNumber)>;

// Never waits. The rows of one shard are those of one moment. An answer is what `Shard::answer` gave.
LookupResult runLookup(const Lookup& lookup, const HeapOf& heapOf);

}  // namespace hcomd
