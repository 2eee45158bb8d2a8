#include "tables/shard.h"

#include "invariant.h"
#include "kernels/gather.h"

namespace hcomd {
namespace {

// limits.rowsPerShard. It keeps row and slot numbers within 32 bits.
constexpr uint64_t kMaxRows = 2'000'000'000;
constexpr size_t kFirstSlots = 16;

// A view reads through const pointers; the owner's own mapping is writable.
std::byte* writable(const std::byte* bytes) { return const_cast<std::byte*>(bytes); }

ShardEntry& claimEntry(Heap& heap, uint64_t tableId, ShardNumber shard) {
  auto* directory = reinterpret_cast<ShardEntry*>(heap.bytes().data());
  for (size_t step = 0; step < kShardEntries; step++) {
    ShardEntry& entry = directory[(homeEntry(tableId, shard) + step) % kShardEntries];
    if (!entry.claimed.exchange(true)) return entry;
  }
  throw Error(code::kTooLarge, "this rank holds too many tables; drop some");
}

}  // namespace

// While one lives, readers with the lock wait and readers without it find the sequence odd or moved.
class Shard::Change {
 public:
  explicit Change(const Shard& shard) : lock_(shard.mutex_), entry_(*shard.entry_) {
    entry_.sequence++;
    std::atomic_thread_fence(std::memory_order_release);
  }
  Change(const Change&) = delete;
  ~Change() {
    // Before the sequence is even again, so that no reader ever sees the half.
    invariant(std::uncaught_exceptions() == exceptionsBefore_, "a shard was left half changed");
    entry_.sequence++;
  }

 private:
  std::lock_guard<std::mutex> lock_;
  ShardEntry& entry_;
  const int exceptionsBefore_ = std::uncaught_exceptions();
};

Shard::Shard(std::shared_ptr<Heap> heap, const TableShape& shape, ShardNumber number)
    : heap_(std::move(heap)), shape_(shape), number_(number), keyText_(*heap_) {
  if (shape_.hashed()) {
    rows_ = allocate(ChunkGeometry::kMaxChunks * sizeof(Address));
    index_ = allocate(kFirstSlots * sizeof(IndexSlot));
  } else {
    rowCount_ = shape_.indexRowsOf(number);
    if (rowCount_ > kMaxRows) throw Error(code::kTooLarge, text("a shard holds at most ", kMaxRows, " rows"));
    rows_ = allocate(rowCount_ * shape_.row.valueBytes());
  }
  entry_ = &claimEntry(*heap_, shape_.id, number_);
  const Change change(*this);
  entry_->rows = rows_->address();
  entry_->index = index_ ? index_->address() : 0;
  entry_->indexSlots = index_ ? slotCount() : 0;
  entry_->shard = number_;
  entry_->tableId = shape_.id;
}

Shard::~Shard() {
  {
    const Change change(*this);
    entry_->tableId = 0;
  }
  entry_->claimed = false;
}

std::shared_ptr<Block> Shard::allocate(uint64_t bytes) {
  auto block = heap_->allocate(bytes);
  heapBytes_ += bytes;
  return block;
}

void Shard::requireOwned(const Keys& keys) const {
  for (size_t i = 0; i < keys.count(); i++) {
    if (shape_.shardOf(keys.wordAt(i)) != number_)
      throw Error(code::kInternal, "a key came to a shard that does not have it");
  }
}

bool Shard::hasRoomForRows(size_t rows) const {
  return !shape_.hashed() || (rowCount_ + rows <= chunkedRows_ && indexHolds(rowCount_ + rows));
}

void Shard::reserve(const Room& room) {
  if (!shape_.hashed()) return;
  const size_t rows = rowCount_ + room.rows;
  if (rows > kMaxRows) throw Error(code::kTooLarge, text("a shard holds at most ", kMaxRows, " rows"));

  // A refused write must not keep the memory that it did get.
  const size_t chunksBefore = chunks_.size();
  const uint64_t chunkedRowsBefore = chunkedRows_;
  try {
    while (chunkedRows_ < rows) addChunk();
    if (!indexHolds(rows)) growIndex(rows);
    keyText_.reserve(room.text);
  } catch (const Error&) {
    for (; chunks_.size() > chunksBefore; chunks_.pop_back()) heapBytes_ -= chunks_.back()->size();
    chunkedRows_ = chunkedRowsBefore;
    throw;
  }
}

void Shard::reserveAsBefore(size_t rows, size_t indexSlots) {
  formerSlots_ = indexSlots > 0 ? indexSlots : (rows / 3 + 1) * 4;
  reserve({.rows = std::min(rows, rowsFor(formerSlots_))});
}

void Shard::addChunk() {
  const auto place = ChunkGeometry(shape_.row.valueBytes()).placeOf(chunkedRows_);
  chunks_.push_back(allocate(place.chunkRows * (shape_.row.valueBytes() + sizeof(uint64_t))));
  storeAt(rows_->data(), place.chunk, chunks_.back()->address());
  chunkedRows_ += place.chunkRows;
}

// From three quarters full to half full: 16 to 24 bytes a key.
void Shard::growIndex(size_t rows) {
  const size_t count = rows <= rowsFor(formerSlots_) ? std::min(rows * 2, formerSlots_) : rows * 2;
  auto index = allocate(count * sizeof(IndexSlot));
  auto* grown = reinterpret_cast<IndexSlot*>(index->data());
  for (const IndexSlot& old : std::span(slots(), slotCount())) {
    if (old.rowPlusOne == 0) continue;
    size_t slot = homeSlot(old.word, count);
    while (grown[slot].rowPlusOne != 0) slot = nextSlot(slot, count);
    grown[slot] = old;
  }
  heapBytes_ -= index_->size();

  // `index` takes the old block and frees it after the change, when readers know not to trust it.
  const Change change(*this);
  std::swap(index_, index);
  entry_->index = index_->address();
  entry_->indexSlots = count;
}

uint32_t Shard::addRow(const ShardView& shard, std::string_view key) {
  invariant(hasRoomForRows(1), "rows were added without reserving room");
  if (freeRows_.empty()) {
    freeRows_.push_back(live_.size());
    live_.push_back(false);
  }
  const uint32_t row = freeRows_.back();
  std::byte* cell = writable(shard.keyCellAt(row));
  if (shape_.keyType == KeyType::kString) {
    storeAt(cell, 0, keyText_.store(key));
    textBytes_.store(textBytes_ + key.size(), std::memory_order_relaxed);
  } else {
    std::memcpy(cell, key.data(), key.size());
  }
  freeRows_.pop_back();
  live_[row] = true;
  rowCount_.store(rowCount_ + 1, std::memory_order_relaxed);
  return row;
}

void Shard::set(const Keys& keys, std::span<const std::byte> rows) {
  const size_t recordBytes = shape_.row.recordBytes();
  invariant(rows.size() == keys.count() * recordBytes, "the rows of a change do not match its keys");
  const Change change(*this);
  const ShardView shard = view();
  forEachKey(
      shape_, keys, [&](uint64_t) { return &shard; },
      [&](size_t i, uint64_t word) {
        uint64_t row = word / shape_.shardCount;
        if (shape_.hashed()) {
          IndexSlot& slot = slots()[shard.findSlot(keys, i, word)];
          if (slot.rowPlusOne == 0) slot = {word, addRow(shard, keys.bytesAt(i)) + 1};
          row = slot.rowPlusOne - 1;
        }
        std::memcpy(writable(shard.rowAt(row)), &rows[i * recordBytes], shape_.row.valueBytes());
      });
}

// Moves later keys of the same run back into the gap, so that no probe stops short and no tombstone builds
// up.
void Shard::clearSlot(size_t slot) {
  const size_t count = slotCount();
  for (size_t later = nextSlot(slot, count); slots()[later].rowPlusOne != 0; later = nextSlot(later, count)) {
    const size_t fromHome = (later + count - homeSlot(slots()[later].word, count)) % count;
    if (fromHome < (later + count - slot) % count) continue;
    slots()[slot] = slots()[later];
    slot = later;
  }
  slots()[slot] = {};
}

size_t Shard::erase(const Keys& keys) {
  invariant(shape_.hashed(), "rows of an index table were deleted");
  const Change change(*this);
  const ShardView shard = view();
  size_t erased = 0;
  forEachKey(
      shape_, keys, [&](uint64_t) { return &shard; },
      [&](size_t i, uint64_t word) {
        const size_t slot = shard.findSlot(keys, i, word);
        if (slots()[slot].rowPlusOne == 0) return;
        const uint32_t row = slots()[slot].rowPlusOne - 1;
        if (keys.areStrings()) {
          keyText_.erase(loadAt<TextRef>(shard.keyCellAt(row), 0));
          textBytes_ -= keys.bytesAt(i).size();
        }
        clearSlot(slot);
        live_[row] = false;
        freeRows_.push_back(row);
        erased++;
      });
  rowCount_ -= erased;
  return erased;
}

void Shard::answer(const Keys& keys, std::span<std::byte> output) const {
  const size_t vectorBytes = shape_.row.vectorBytes();
  invariant(output.size() == keys.count() * (vectorBytes + 1), "an answer's buffer does not match its keys");
  std::vector<const std::byte*> rows(keys.count());
  const std::lock_guard lock(mutex_);
  const ShardView shard = view();
  forEachKey(
      shape_, keys, [&](uint64_t) { return &shard; },
      [&](size_t i, uint64_t word) {
        rows[i] = shard.find(keys, i, word);
        output[keys.count() * vectorBytes + i] = std::byte{rows[i] != nullptr};
      });
  gatherRows(rows, vectorBytes, output.data(), [] { return true; });
}

size_t Shard::markRows() {
  const std::lock_guard lock(mutex_);
  marked_ = live_;
  return rowCount_;
}

Shard::Page Shard::scan(uint64_t position, size_t mostRows, size_t mostBytes, bool onlyMarked) const {
  const size_t recordBytes = shape_.row.recordBytes();
  const std::lock_guard lock(mutex_);
  const ShardView shard = view();
  const uint64_t end = shape_.hashed() ? (onlyMarked ? marked_ : live_).size() : rowCount_.load();
  BatchBuilder page(shape_.keyType == KeyType::kString,
                    std::min(std::min<size_t>(mostRows, rowCount_) * recordBytes, mostBytes + recordBytes));
  for (; position < end; position++) {
    if (shape_.hashed() && (!live_[position] || (onlyMarked && !marked_[position]))) continue;
    if (page.count() >= mostRows || page.byteLength() >= mostBytes) return {page.finish(), position};
    const uint64_t indexKey = position * shape_.shardCount + number_;
    page.add(shape_.hashed() ? shard.keyOf(position)
                             : std::string_view(reinterpret_cast<const char*>(&indexKey), sizeof indexKey),
             {shard.rowAt(position), recordBytes});
  }
  return {page.finish(), std::nullopt};
}

}  // namespace hcomd
