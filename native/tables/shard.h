#pragma once

#include <deque>
#include <functional>
#include <mutex>
#include <vector>

#include "tables/key_text.h"
#include "tables/records.h"
#include "tables/shard_view.h"

namespace hcomd {

class Snapshot;

// This rank's copy of one shard of a table. One thread at a time may change it; `answer` and `walk` may run
// beside that one. Readers without the lock go by the directory entry's sequence.
class Shard {
 public:
  // Room for keys that are about to be added.
  struct Room {
    size_t rows = 0;
    KeyText::Counts text;
  };

  // Where a walk goes on: a position, below the number of compactions that it dates from. A walk starts at 0.
  using Cursor = uint64_t;
  // Gets the positions of some rows, under the lock, and says how many of them it took.
  using Visit = std::function<size_t(const ShardView&, std::span<const uint32_t>)>;

  // With `blank`, an index table's rows wait for `fillInitialRows` or a checkpoint.
  Shard(std::shared_ptr<Heap> heap, const TableShape& shape, ShardNumber number, bool blank = false,
        BootTime servedUntil = kForever);
  Shard(const Shard&) = delete;
  ~Shard();

  const TableShape& shape() const { return shape_; }
  uint64_t rowCount() const { return rowCount_; }
  uint64_t heapBytes() const { return heapBytes_ + textHeapBytes_; }
  uint64_t textBytes() const { return textBytes_; }
  uint64_t indexSlots() const { return entry_->indexSlots; }
  // Whether it knows when each row was last written.
  bool timed() const { return timed_; }
  // It lies in the directory, and passes to another shard once this one is gone.
  std::atomic<BootTime>& servedUntil() const { return entry_->servedUntil; }
  ShardView view() const { return {shape_, heap_->bytes(), *entry_}; }

  // For the thread that changes the shard, and inside a walk.
  std::byte* stateAt(uint32_t position) const;
  TimeMs& timeAt(uint32_t position) const;
  // As `Keys::bytesAt` gives it. An index key is put in `buffer`.
  std::string_view keyAt(const ShardView& view, uint32_t position, uint64_t& buffer) const;

  // Throws if another shard has one of the keys.
  void requireOwned(const Keys& keys) const;
  // Whether `reserve` would be quick. Not while another thread changes the shard.
  bool hasRoomForRows(size_t rows) const;
  // Allocates ahead, so that a change that has been journalled cannot fail. Readers go on meanwhile.
  void reserve(const Room& room);
  // For a restart: the index stays within the slots that it had, for as long as they hold its rows. With none
  // given it is as small as it can be.
  void reserveAsBefore(size_t rows, size_t indexSlots);
  void fillInitialRows();
  // Hashed tables. The rows that are there count as written now.
  void keepTimes();

  // Readers see all of a call or none of it. Of duplicate keys the last wins. Room must have been reserved.
  // `records` that have no times count as written now.
  void set(const Keys& keys, std::span<const std::byte> records);
  // Returns how many rows existed.
  size_t erase(const Keys& keys);

  // Whether deleted rows have left enough unused for `compact` to be worth its time.
  bool isSparse() const;
  // Moves the rows together, in their order, and gives the rest back to the heap. Lookups go on meanwhile,
  // and walks wait.
  void compact();

  // For a reader that cannot use the mapping: the encoded values, then a byte per key that says whether it
  // was found.
  void answer(const Keys& keys, std::span<std::byte> output) const;
  // One step of a walk, which in all comes once to each row that is there throughout. Nothing at its end.
  // Throws CONFLICT for a cursor from too many compactions ago.
  std::optional<Cursor> walk(Cursor cursor, size_t mostRows, const Visit& visit,
                             bool onlyMarked = false) const;
  // Marks the positions that have a row now, and counts them: the most that a walk of the marked ones can
  // give.
  size_t markRows();

 private:
  class Change;
  friend class Snapshot;

  struct Chunk {
    std::shared_ptr<Block> rows;
    std::shared_ptr<Block> times;
  };

  std::shared_ptr<Block> allocate(uint64_t bytes);
  IndexSlot* slots() const { return reinterpret_cast<IndexSlot*>(index_->data()); }
  size_t slotCount() const { return index_->size() / sizeof(IndexSlot); }
  static size_t rowsFor(size_t slots) { return slots / 4 * 3; }
  bool indexHolds(size_t rows) const { return rows <= rowsFor(slotCount()); }
  size_t chunkBytesPerRow() const { return shape_.row.recordBytes(false) + sizeof(uint64_t); }
  size_t rowsIn(const Chunk& chunk) const { return chunk.rows->size() / chunkBytesPerRow(); }
  void addChunk();
  void dropLastChunk();
  void resizeIndex(size_t count);
  uint32_t addRow(const ShardView& shard, std::string_view key);
  void clearSlot(size_t slot);

  // In shard_compaction.cc.
  void moveRow(const ShardView& shard, uint32_t from, uint32_t to);
  void moveRowsTogether();
  void moveKeyText();
  uint32_t positionOf(Cursor cursor) const;

  const std::shared_ptr<Heap> heap_;
  const TableShape shape_;
  const ShardNumber number_;
  const ChunkGeometry geometry_;
  ShardEntry* entry_ = nullptr;
  // Held while positions must not change, and taken before `mutex_`.
  mutable std::mutex positionsMutex_;
  mutable std::mutex mutex_;

  std::shared_ptr<Block> rows_;
  std::shared_ptr<Block> index_;
  std::vector<Chunk> chunks_;
  std::unique_ptr<KeyText> keyText_;
  uint64_t chunkedRows_ = 0;
  // By position, up to the last that was used.
  std::vector<bool> live_;
  std::vector<bool> marked_;
  std::vector<uint32_t> freeRows_;
  // Each is told before a row changes or moves.
  std::vector<Snapshot*> snapshots_;
  // `live_` before each of the latest compactions, oldest first.
  std::deque<std::vector<bool>> formerlyLive_;
  uint16_t compactions_ = 0;
  size_t formerSlots_ = 0;
  std::atomic<bool> timed_ = false;
  std::atomic<uint64_t> textBytes_ = 0;
  std::atomic<uint64_t> rowCount_ = 0;
  std::atomic<uint64_t> heapBytes_ = 0;
  std::atomic<uint64_t> textHeapBytes_ = 0;
};

// While one lives, readers with the lock wait and readers without it find the sequence odd or moved.
class Shard::Change {
 public:
  explicit Change(const Shard& shard);
  Change(const Change&) = delete;
  ~Change();

 private:
  std::lock_guard<std::mutex> lock_;
  ShardEntry& entry_;
  const int exceptionsBefore_ = std::uncaught_exceptions();
};

TimeMs nowMs();

// A view reads through const pointers; the owner's own mapping is writable.
inline std::byte* writable(const std::byte* bytes) { return const_cast<std::byte*>(bytes); }

}  // namespace hcomd
