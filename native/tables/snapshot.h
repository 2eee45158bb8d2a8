#pragma once

#include <deque>

#include "tables/shard.h"

namespace hcomd {

// A shard's rows as they were at one instant, to be taken out once each while it goes on changing.
//
// It costs a bit a row, and a copy in the heap of each row that changes before it has been taken. Where the
// heap has no room for one, the snapshot fails and the write does not. It keeps a dropped shard alive.
// Any thread: all of its state is under the shard's lock.
class Snapshot {
 public:
  explicit Snapshot(std::shared_ptr<Shard> shard);
  Snapshot(const Snapshot&) = delete;
  ~Snapshot();

  uint64_t rowCount() const { return rowCount_; }
  // Whether its records have times.
  bool timed() const { return timed_; }
  // Of the copies that wait to be taken.
  uint64_t keptBytes() const { return keptBytes_; }

  // Records, the copies first; none once all have been taken. The row that passes `mostBytes` is the last.
  // Throws OUT_OF_MEMORY from the first copy on that had no room.
  Batch take(size_t mostBytes);

 private:
  friend class Shard;

  struct Row {
    RowColumns columns;
    TimeMs time = 0;
  };

  // Each copy is its key's length, its time, its key, its value and its state.
  struct Copies {
    std::shared_ptr<Block> block;
    size_t takenBytes = 0;
    size_t filledBytes = 0;
  };

  // Before the row is written or deleted.
  void keep(const ShardView& view, uint32_t position);
  void move(uint32_t from, uint32_t to);

  bool isWaiting(uint32_t position) const { return position < waiting_.size() && waiting_[position]; }
  size_t copyBytes(size_t keyBytes) const;
  Row rowAt(const ShardView& view, uint32_t position) const;
  std::byte* roomFor(size_t bytes);
  Row takeCopy(BatchBuilder& keys, std::vector<Copies>& spent);

  const std::shared_ptr<Shard> shard_;
  const RowLayout layout_;
  uint64_t rowCount_ = 0;
  bool timed_ = false;
  bool failed_ = false;
  // By position: the rows that have been neither taken nor copied. None is before `firstWaiting_`.
  std::vector<bool> waiting_;
  uint32_t firstWaiting_ = 0;
  std::deque<Copies> copies_;
  std::atomic<uint64_t> keptBytes_ = 0;
};

}  // namespace hcomd
