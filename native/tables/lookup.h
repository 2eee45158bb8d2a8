#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "kernels/gather.h"
#include "tables/batch.h"

namespace hcomd {

// What an absent key gives. One that is an error gives zeros here, and its position.
enum class Missing : uint8_t { kZeros, kInit, kSkip };

// A key's byte in an answer, which is 1 if it was found. One whose shard cannot be served gives zeros,
// whatever `Missing` says.
inline constexpr std::byte kAbsent{0};
inline constexpr std::byte kUnavailable{2};

struct Lookup {
  TableShape shape;
  Keys keys;
  std::optional<Pooling> pooling;
  // By shard: what its owner answered for its keys, in their order, if it has been asked.
  std::vector<std::span<const std::byte>> answers;
  // From the first row to the end of the last. Floats are aligned.
  std::span<std::byte> output;
  // A byte per key, or empty.
  std::span<std::byte> found;
  // The rows or bags are float32, this many apart. With zero, they are encoded values, end to end.
  size_t stride = 0;
  Missing missing = Missing::kZeros;
  // Any thread. The lookup ends with CANCELLED once this says no.
  GoOn wanted = [] { return true; };

  // Throws unless the buffers fit the keys.
  void validate() const;
  FloatRows floats() const { return {reinterpret_cast<float*>(output.data()), stride}; }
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
