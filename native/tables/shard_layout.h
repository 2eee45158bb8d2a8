#pragma once

#include <atomic>
#include <bit>

#include "links/boot_clock.h"
#include "memory/heap.h"
#include "tables/table_shape.h"

// How a shard lies in its owner's heap, where same-server peers read it without the owner's help.
namespace hcomd {

// One entry of the directory at the start of the heap. The directory is never freed, so a reader can always
// ask it whether what it has just copied was still the shard's.
struct alignas(64) ShardEntry {
  // Odd while the owner changes the shard. It never goes back, also when another table gets the entry.
  std::atomic<uint64_t> sequence;
  std::atomic<uint64_t> tableId;
  // An index table's values, and then their state; for a hashed table, the addresses of its chunks.
  std::atomic<Address> rows;
  std::atomic<Address> index;
  std::atomic<uint64_t> indexSlots;
  // Until when the copy is known to be current. Zero for one that is not its shard's primary.
  std::atomic<BootTime> servedUntil;
  std::atomic<ShardNumber> shard;
  std::atomic<bool> claimed;
};

inline constexpr size_t kShardEntries = Heap::kDirectoryBytes / sizeof(ShardEntry);

// Where the search for a shard's entry starts. It goes on to the next entries, and ends at one never used.
inline size_t homeEntry(uint64_t tableId, ShardNumber shard) { return (tableId + shard) % kShardEntries; }

// Open addressing with linear probing. The word is the key itself for integers, so finding one costs a
// single cache miss.
struct [[gnu::packed]] IndexSlot {
  uint64_t word;
  // Zero in an empty slot.
  uint32_t rowPlusOne;
};

// The low half of the hash, as the high half chose the shard.
inline size_t homeSlot(uint64_t word, size_t slots) { return (mix(word) & 0xffffffff) * slots >> 32; }
inline size_t nextSlot(size_t slot, size_t slots) { return slot + 1 == slots ? 0 : slot + 1; }

// A hashed shard grows by chunks, without moving a row. Each doubling is cut into 32 chunks, so at most 3% is
// spare. A chunk holds its rows' values, then a uint64 per row (the key, or a TextRef), then their state.
class ChunkGeometry {
 public:
  static constexpr size_t kMaxChunks = 32 * 28;

  struct Place {
    size_t chunk;
    size_t rowInChunk;
    size_t chunkRows;
  };

  explicit ChunkGeometry(size_t valueBytes)
      : firstShift_(std::bit_width(4096 / (valueBytes + sizeof(uint64_t)))) {}

  Place placeOf(uint32_t row) const {
    const size_t doublings = std::bit_width(row >> firstShift_ >> 6);
    const size_t shift = firstShift_ + doublings;
    return {doublings * 32 + (row >> shift), row & ((size_t{1} << shift) - 1), size_t{1} << shift};
  }

 private:
  size_t firstShift_;
};

// Where a string key's text is.
struct TextRef {
  Address address : 48;
  uint64_t length : 16;
};

}  // namespace hcomd
