#pragma once

#include <optional>

#include "kernels/prefetch.h"
#include "tables/batch.h"
#include "tables/shard_layout.h"

namespace hcomd {

// Reads a shard in any rank's heap without a lock. Its owner may change or free it meanwhile, so every
// address is checked against the mapping, and nothing read counts until `unchanged()` says so afterwards.
class ShardView {
 public:
  // Nothing if the heap lacks the shard, if it is being changed, or if this copy may be stale. Rows that are
  // `unchanged()` afterwards are those that it had at the moment of that check.
  static std::optional<ShardView> open(const TableShape& shape, ShardNumber shard,
                                       std::span<const std::byte> heap) {
    if (heap.empty()) return std::nullopt;
    const auto* directory = reinterpret_cast<const ShardEntry*>(heap.data());
    for (size_t step = 0; step < kShardEntries; step++) {
      const ShardEntry& entry = directory[(homeEntry(shape.id, shard) + step) % kShardEntries];
      const auto isWanted = [&] { return entry.tableId == shape.id && entry.shard == shard; };
      if (entry.sequence == 0 && !entry.claimed) break;
      if (!isWanted()) continue;
      const ShardView view(shape, heap, entry);
      const BootTime servedUntil = entry.servedUntil;
      const bool served = servedUntil == kForever || servedUntil > bootTime();
      const bool settled = view.sequence_ % 2 == 0 && served && isWanted() && view.unchanged();
      return settled ? std::optional(view) : std::nullopt;
    }
    return std::nullopt;
  }

  // For the owner, which knows when its shard is changing.
  ShardView(const TableShape& shape, std::span<const std::byte> heap, const ShardEntry& entry)
      : shape_(&shape),
        heap_(heap),
        entry_(&entry),
        geometry_(shape.row.valueBytes()),
        valueBytes_(shape.row.valueBytes()),
        sequence_(entry.sequence),
        rows_(heap.data() + entry.rows),
        index_(reinterpret_cast<const IndexSlot*>(heap.data() + entry.index)),
        slots_(entry.indexSlots) {}

  uint64_t sequence() const { return sequence_; }

  bool unchanged() const {
    std::atomic_thread_fence(std::memory_order_acquire);
    return entry_->sequence == sequence_;
  }

  void prefetchSlot(uint64_t word) const {
    const auto* slot = reinterpret_cast<const std::byte*>(index_ + homeSlot(word, slots_));
    prefetch(slot);
    prefetch(slot + 2 * sizeof(IndexSlot));
  }

  // The slot that holds key `i`, or else the empty slot where it would go.
  size_t findSlot(const Keys& keys, size_t i, uint64_t word) const {
    size_t slot = homeSlot(word, slots_);
    for (size_t probes = 0; probes < slots_; probes++, slot = nextSlot(slot, slots_)) {
      const IndexSlot found = index_[slot];
      if (found.rowPlusOne == 0) break;
      if (found.word == word && (!keys.areStrings() || keyOf(found.rowPlusOne - 1) == keys.bytesAt(i))) break;
    }
    return slot;
  }

  std::optional<uint32_t> positionOf(const Keys& keys, size_t i, uint64_t word) const {
    if (!shape_->hashed()) return shape_->indexRowOf(word);
    const uint32_t rowPlusOne = index_[findSlot(keys, i, word)].rowPlusOne;
    return rowPlusOne == 0 ? std::nullopt : std::optional(rowPlusOne - 1);
  }

  // The encoded value; null for an absent key.
  const std::byte* find(const Keys& keys, size_t i, uint64_t word) const {
    const auto position = positionOf(keys, i, word);
    return position ? rowAt(*position) : nullptr;
  }

  const std::byte* rowAt(uint64_t row) const {
    if (!shape_->hashed()) return rows_ + row * valueBytes_;
    const auto place = geometry_.placeOf(row);
    return checked(loadAt<Address>(rows_, place.chunk) + place.rowInChunk * valueBytes_, valueBytes_);
  }

  // The uint64 that says which key a row of a hashed shard has.
  const std::byte* keyCellAt(uint32_t row) const {
    const auto place = geometry_.placeOf(row);
    const Address cells = loadAt<Address>(rows_, place.chunk) + place.chunkRows * valueBytes_;
    return checked(cells + place.rowInChunk * sizeof(uint64_t), sizeof(uint64_t));
  }

  // As `Keys::bytesAt` gives it.
  std::string_view keyOf(uint32_t row) const {
    const std::byte* bytes = keyCellAt(row);
    size_t length = sizeof(uint64_t);
    if (bytes != nullptr && shape_->keyType == KeyType::kString) {
      const auto ref = loadAt<TextRef>(bytes, 0);
      length = ref.length;
      bytes = checked(ref.address, length);
    }
    return bytes == nullptr ? std::string_view()
                            : std::string_view(reinterpret_cast<const char*>(bytes), length);
  }

 private:
  const std::byte* checked(Address address, size_t bytes) const {
    return fits(address, bytes, heap_.size()) ? heap_.data() + address : nullptr;
  }

  const TableShape* shape_;
  std::span<const std::byte> heap_;
  const ShardEntry* entry_;
  ChunkGeometry geometry_;
  size_t valueBytes_;
  uint64_t sequence_;
  const std::byte* rows_;
  const IndexSlot* index_;
  size_t slots_;
};

// Calls `visit(i, word)` for each key, having fetched index slots a group of keys ahead. `viewOf(word)`
// gives the shard that has the key, or null.
template <typename ViewOf, typename Visit>
void forEachKey(const TableShape& shape, const Keys& keys, const ViewOf& viewOf, const Visit& visit) {
  constexpr size_t kGroup = 64;
  std::array<uint64_t, kGroup> words{};
  for (size_t start = 0; start < keys.count(); start += kGroup) {
    const size_t count = std::min(kGroup, keys.count() - start);
    for (size_t i = 0; i < count; i++) {
      words[i] = keys.wordAt(start + i);
      const ShardView* view = shape.hashed() ? viewOf(words[i]) : nullptr;
      if (view != nullptr) view->prefetchSlot(words[i]);
    }
    for (size_t i = 0; i < count; i++) visit(start + i, words[i]);
  }
}

}  // namespace hcomd
