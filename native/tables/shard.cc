#include "tables/shard.h"

#include <chrono>

#include "invariant.h"
#include "kernels/gather.h"
#include "tables/initial_rows.h"
#include "tables/snapshot.h"

namespace hcomd {
namespace {

// limits.rowsPerShard. It keeps row and slot numbers within 32 bits.
constexpr uint64_t kMaxRows = 2'000'000'000;
constexpr size_t kFirstSlots = 16;

ShardEntry& claimEntry(Heap& heap, uint64_t tableId, ShardNumber shard) {
  auto* directory = reinterpret_cast<ShardEntry*>(heap.bytes().data());
  for (size_t step = 0; step < kShardEntries; step++) {
    ShardEntry& entry = directory[(homeEntry(tableId, shard) + step) % kShardEntries];
    if (!entry.claimed.exchange(true)) return entry;
  }
  throw Error(code::kTooLarge, "this rank holds too many tables; drop some");
}

void scatter(const std::byte* column, size_t rowBytes, RowPointers targets) {
  const RowPrefetcher prefetcher(targets, rowBytes);
  for (size_t i = 0; i < targets.size(); i++) {
    prefetcher.aheadOf(i);
    std::memcpy(writable(targets[i]), column + i * rowBytes, rowBytes);
  }
}

}  // namespace

TimeMs nowMs() { return std::chrono::system_clock::now().time_since_epoch() / std::chrono::milliseconds(1); }

Shard::Change::Change(const Shard& shard) : lock_(shard.mutex_), entry_(*shard.entry_) {
  entry_.sequence++;
  std::atomic_thread_fence(std::memory_order_release);
}

Shard::Change::~Change() {
  // Before the sequence is even again, so that no reader ever sees the half.
  invariant(std::uncaught_exceptions() == exceptionsBefore_, "a shard was left half changed");
  entry_.sequence++;
}

Shard::Shard(std::shared_ptr<Heap> heap, const TableShape& shape, ShardNumber number, bool blank,
             BootTime servedUntil)
    : heap_(std::move(heap)),
      shape_(shape),
      number_(number),
      geometry_(shape.row.valueBytes()),
      keyText_(std::make_unique<KeyText>(*heap_)) {
  if (shape_.hashed()) {
    rows_ = allocate(ChunkGeometry::kMaxChunks * sizeof(Address));
    index_ = allocate(kFirstSlots * sizeof(IndexSlot));
  } else {
    rowCount_ = shape_.indexRowsOf(number);
    if (rowCount_ > kMaxRows) throw Error(code::kTooLarge, text("a shard holds at most ", kMaxRows, " rows"));
    rows_ = allocate(rowCount_ * shape_.row.recordBytes(false));
    if (!blank) fillInitialRows();
  }
  entry_ = &claimEntry(*heap_, shape_.id, number_);
  const Change change(*this);
  entry_->rows = rows_->address();
  entry_->index = index_ ? index_->address() : 0;
  entry_->indexSlots = index_ ? slotCount() : 0;
  entry_->servedUntil = servedUntil;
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

void Shard::fillInitialRows() {
  if (shape_.hashed() || (shape_.init.offset == 0 && shape_.init.spread == 0)) return;
  InitialRows initial(shape_);
  const size_t valueBytes = shape_.row.valueBytes();
  for (uint64_t row = 0; row < rowCount_; row++)
    std::memcpy(rows_->data() + row * valueBytes, initial.of(row * shape_.shardCount + number_), valueBytes);
}

std::byte* Shard::stateAt(uint32_t position) const {
  const RowLayout& row = shape_.row;
  if (!shape_.hashed())
    return rows_->data() + rowCount_ * row.valueBytes() + size_t{position} * row.stateBytes;
  const auto place = geometry_.placeOf(position);
  return chunks_[place.chunk].rows->data() + place.chunkRows * (row.valueBytes() + sizeof(uint64_t)) +
         place.rowInChunk * row.stateBytes;
}

TimeMs& Shard::timeAt(uint32_t position) const {
  const auto place = geometry_.placeOf(position);
  return reinterpret_cast<TimeMs*>(chunks_[place.chunk].times->data())[place.rowInChunk];
}

std::string_view Shard::keyAt(const ShardView& view, uint32_t position, uint64_t& buffer) const {
  if (shape_.hashed()) return view.keyOf(position);
  buffer = uint64_t{position} * shape_.shardCount + number_;
  return {reinterpret_cast<const char*>(&buffer), sizeof buffer};
}

void Shard::keepTimes() {
  invariant(shape_.hashed(), "an index table was given times");
  if (timed_) return;
  std::vector<std::shared_ptr<Block>> blocks;
  blocks.reserve(chunks_.size());
  for (const Chunk& chunk : chunks_) {
    const auto& block = blocks.emplace_back(heap_->allocate(rowsIn(chunk) * sizeof(TimeMs)));
    std::fill_n(reinterpret_cast<TimeMs*>(block->data()), rowsIn(chunk), nowMs());
  }
  const std::lock_guard lock(mutex_);
  for (size_t i = 0; i < blocks.size(); i++) chunks_[i].times = blocks[i];
  heapBytes_ += chunkedRows_ * sizeof(TimeMs);
  timed_ = true;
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

  // A refused write gives back the chunks that it did get.
  const size_t chunksBefore = chunks_.size();
  try {
    while (chunkedRows_ < rows) addChunk();
    // From three quarters full to half full: 16 to 24 bytes a key.
    if (!indexHolds(rows))
      resizeIndex(rows <= rowsFor(formerSlots_) ? std::min(rows * 2, formerSlots_) : rows * 2);
    keyText_->reserve(room.text);
    textHeapBytes_ = keyText_->heapBytes();
  } catch (const Error&) {
    while (chunks_.size() > chunksBefore) dropLastChunk();
    throw;
  }
}

void Shard::reserveAsBefore(size_t rows, size_t indexSlots) {
  formerSlots_ = indexSlots > 0 ? indexSlots : (rows / 3 + 1) * 4;
  reserve({.rows = std::min(rows, rowsFor(formerSlots_))});
}

void Shard::addChunk() {
  const auto place = geometry_.placeOf(chunkedRows_);
  Chunk chunk{heap_->allocate(place.chunkRows * chunkBytesPerRow()),
              timed_ ? heap_->allocate(place.chunkRows * sizeof(TimeMs)) : nullptr};
  heapBytes_ += chunk.rows->size() + (timed_ ? chunk.times->size() : 0);
  storeAt(rows_->data(), place.chunk, chunk.rows->address());
  chunkedRows_ += place.chunkRows;
  const std::lock_guard lock(mutex_);
  chunks_.push_back(std::move(chunk));
}

// It holds no row. It is freed after the lock is, since that takes a while.
void Shard::dropLastChunk() {
  const Chunk chunk = chunks_.back();
  heapBytes_ -= chunk.rows->size() + (timed_ ? chunk.times->size() : 0);
  chunkedRows_ -= rowsIn(chunk);
  const std::lock_guard lock(mutex_);
  chunks_.pop_back();
}

void Shard::resizeIndex(size_t count) {
  auto index = allocate(count * sizeof(IndexSlot));
  auto* resized = reinterpret_cast<IndexSlot*>(index->data());
  for (const IndexSlot& old : std::span(slots(), slotCount())) {
    if (old.rowPlusOne == 0) continue;
    size_t slot = homeSlot(old.word, count);
    while (resized[slot].rowPlusOne != 0) slot = nextSlot(slot, count);
    resized[slot] = old;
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
    storeAt(cell, 0, keyText_->store(key));
    textBytes_.store(textBytes_ + key.size(), std::memory_order_relaxed);
  } else {
    std::memcpy(cell, key.data(), key.size());
  }
  freeRows_.pop_back();
  live_[row] = true;
  rowCount_.store(rowCount_ + 1, std::memory_order_relaxed);
  return row;
}

void Shard::set(const Keys& keys, std::span<const std::byte> bytes) {
  const RowLayout& row = shape_.row;
  const Records records(row, keys.count(), bytes);
  const TimeMs now = timed_ ? nowMs() : 0;
  std::vector<const std::byte*> values(keys.count());
  std::vector<const std::byte*> states(row.stateBytes > 0 ? keys.count() : 0);
  const Change change(*this);
  const ShardView shard = view();
  forEachKey(
      shape_, keys, [&](uint64_t) { return &shard; },
      [&](size_t i, uint64_t word) {
        uint32_t position = shape_.indexRowOf(word);
        if (shape_.hashed()) {
          IndexSlot& slot = slots()[shard.findSlot(keys, i, word)];
          if (slot.rowPlusOne == 0) slot = {word, addRow(shard, keys.bytesAt(i)) + 1};
          position = slot.rowPlusOne - 1;
        }
        for (Snapshot* snapshot : snapshots_) snapshot->keep(shard, position);
        values[i] = shard.rowAt(position);
        if (!states.empty()) states[i] = stateAt(position);
        if (timed_) timeAt(position) = records.timed() ? loadAt<TimeMs>(records.times(), i) : now;
      });
  scatter(records.valueAt(0), row.valueBytes(), values);
  scatter(records.stateAt(0), row.stateBytes, states);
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
        for (Snapshot* snapshot : snapshots_) snapshot->keep(shard, row);
        if (keys.areStrings()) {
          keyText_->erase(loadAt<TextRef>(shard.keyCellAt(row), 0));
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
  const size_t valueBytes = shape_.row.valueBytes();
  invariant(output.size() == keys.count() * (valueBytes + 1), "an answer's buffer does not match its keys");
  std::vector<const std::byte*> rows(keys.count());
  const std::vector<std::byte> zeros(valueBytes);
  const std::lock_guard lock(mutex_);
  const ShardView shard = view();
  forEachKey(
      shape_, keys, [&](uint64_t) { return &shard; },
      [&](size_t i, uint64_t word) {
        rows[i] = shard.find(keys, i, word);
        output[keys.count() * valueBytes + i] = std::byte{rows[i] != nullptr};
      });
  copyRows({rows, shape_.row.encoding, shape_.row.dim, [&](size_t) { return zeros.data(); }}, output.data(),
           [] { return true; });
}

size_t Shard::markRows() {
  const std::scoped_lock lock(positionsMutex_, mutex_);
  marked_ = live_;
  return rowCount_;
}

std::optional<Shard::Cursor> Shard::walk(Cursor cursor, size_t mostRows, const Visit& visit,
                                         bool onlyMarked) const {
  const std::lock_guard positionsLock(positionsMutex_);
  uint32_t position = positionOf(cursor);
  std::vector<uint32_t> positions;
  positions.reserve(std::min<size_t>(mostRows, rowCount_) + 1);
  const std::lock_guard lock(mutex_);
  const uint64_t end = shape_.hashed() ? (onlyMarked ? marked_ : live_).size() : rowCount_.load();
  // One more, so that a walk never has an empty last step.
  for (; position < end && positions.size() <= mostRows; position++) {
    if (!shape_.hashed() || (live_[position] && (!onlyMarked || marked_[position])))
      positions.push_back(position);
  }
  const size_t taken = visit(view(), std::span(positions).first(std::min(mostRows, positions.size())));
  if (taken == positions.size()) return std::nullopt;
  return Cursor{compactions_} << 32 | positions[taken];
}

}  // namespace hcomd
