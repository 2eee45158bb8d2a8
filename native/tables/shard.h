#pragma once

#include <mutex>
#include <vector>

#include "tables/key_text.h"
#include "tables/shard_view.h"

namespace hcomd {

// This rank's copy of one shard of a table. One thread at a time may reserve, set and erase; `answer` and
// `scan` may run beside it. Readers without the lock go by the directory entry's sequence.
class Shard {
 public:
  // Room for keys that are about to be added.
  struct Room {
    size_t rows = 0;
    KeyText::Counts text;
  };

  struct Page {
    Batch batch;
    std::optional<uint64_t> next;
  };

  Shard(std::shared_ptr<Heap> heap, const TableShape& shape, ShardNumber number);
  Shard(const Shard&) = delete;
  ~Shard();

  const TableShape& shape() const { return shape_; }
  uint64_t rowCount() const { return rowCount_; }
  uint64_t heapBytes() const { return heapBytes_ + keyText_.heapBytes(); }
  uint64_t textBytes() const { return textBytes_; }
  uint64_t indexSlots() const { return entry_->indexSlots; }
  ShardView view() const { return {shape_, heap_->bytes(), *entry_}; }

  // Throws if another shard has one of the keys.
  void requireOwned(const Keys& keys) const;
  // Whether `reserve` would be quick. Not while another thread changes the shard.
  bool hasRoomForRows(size_t rows) const;
  // Allocates ahead, so that a change that has been journalled cannot fail. Readers go on meanwhile.
  void reserve(const Room& room);
  // For a restart: the index stays within the slots that it had, for as long as they hold its rows. With none
  // given it is as small as it can be.
  void reserveAsBefore(size_t rows, size_t indexSlots);

  // Readers see all of a call or none of it. Of duplicate keys the last wins. Room must have been reserved.
  void set(const Keys& keys, std::span<const std::byte> rows);
  // Returns how many rows existed.
  size_t erase(const Keys& keys);

  // For a reader that cannot use the mapping: the rows, then a byte per key that says whether it was found.
  void answer(const Keys& keys, std::span<std::byte> output) const;
  // Rows keep their positions, so pages from position 0 on hold each row that is there throughout once.
  Page scan(uint64_t position, size_t mostRows, size_t mostBytes, bool onlyMarked = false) const;
  // Marks the positions that have a row now, and counts them: the most that a scan of the marked ones can
  // give.
  size_t markRows();

 private:
  class Change;

  std::shared_ptr<Block> allocate(uint64_t bytes);
  IndexSlot* slots() const { return reinterpret_cast<IndexSlot*>(index_->data()); }
  size_t slotCount() const { return index_->size() / sizeof(IndexSlot); }
  static size_t rowsFor(size_t slots) { return slots / 4 * 3; }
  bool indexHolds(size_t rows) const { return rows <= rowsFor(slotCount()); }
  void addChunk();
  void growIndex(size_t rows);
  uint32_t addRow(const ShardView& shard, std::string_view key);
  void clearSlot(size_t slot);

  const std::shared_ptr<Heap> heap_;
  const TableShape shape_;
  const ShardNumber number_;
  ShardEntry* entry_ = nullptr;
  mutable std::mutex mutex_;

  std::shared_ptr<Block> rows_;
  std::shared_ptr<Block> index_;
  std::vector<std::shared_ptr<Block>> chunks_;
  KeyText keyText_;
  uint64_t chunkedRows_ = 0;
  // By position, up to the last that was ever used.
  std::vector<bool> live_;
  std::vector<bool> marked_;
  std::vector<uint32_t> freeRows_;
  size_t formerSlots_ = 0;
  std::atomic<uint64_t> textBytes_ = 0;
  std::atomic<uint64_t> rowCount_ = 0;
  std::atomic<uint64_t> heapBytes_ = 0;
};

}  // namespace hcomd
