// How a shard gives back the memory of deleted rows.
#include <thread>
#include <utility>

#include "tables/shard.h"
#include "tables/snapshot.h"

namespace hcomd {
namespace {

// A cursor outlives this many compactions, each of which then costs a bit a row.
constexpr size_t kCompactionsKept = 16;
// Of each change, which holds up readers for a fraction of a millisecond.
constexpr size_t kSliceBytes = 512 << 10;
constexpr size_t kLeastGainBytes = 64 << 10;

// A mutex is not fair, so a reader that waits for it needs a moment to wake.
void letReadersIn() { std::this_thread::sleep_for(std::chrono::microseconds(50)); }

}  // namespace

bool Shard::isSparse() const {
  const size_t bytesPerRow = chunkBytesPerRow() + 2 * sizeof(IndexSlot);
  const size_t gain = freeRows_.size() * bytesPerRow +
                      (textHeapBytes_ - std::min<size_t>(textHeapBytes_, textBytes_ + 4 * rowCount_));
  return gain > std::max<size_t>(kLeastGainBytes, heapBytes() / 4);
}

void Shard::moveRow(const ShardView& shard, uint32_t from, uint32_t to) {
  const std::string_view key = shard.keyOf(from);
  const uint64_t word =
      shape_.keyType == KeyType::kString ? hashString(key) : loadAt<uint64_t>(shard.keyCellAt(from), 0);
  size_t slot = homeSlot(word, slotCount());
  while (slots()[slot].rowPlusOne != from + 1) slot = nextSlot(slot, slotCount());
  slots()[slot].rowPlusOne = to + 1;
  std::memcpy(writable(shard.rowAt(to)), shard.rowAt(from), shape_.row.valueBytes());
  std::memcpy(writable(shard.keyCellAt(to)), shard.keyCellAt(from), sizeof(uint64_t));
  std::memcpy(stateAt(to), stateAt(from), shape_.row.stateBytes);
  if (timed_) timeAt(to) = timeAt(from);
  for (Snapshot* snapshot : snapshots_) snapshot->move(from, to);
}

void Shard::moveRowsTogether() {
  const size_t sliceRows = kSliceBytes / std::max<size_t>(chunkBytesPerRow(), 256) + 1;
  const std::lock_guard lock(positionsMutex_);
  std::vector<bool> live(rowCount_, true);
  std::vector<bool> marked;
  for (size_t position = 0; position < marked_.size(); position++) {
    if (live_[position]) marked.push_back(marked_[position]);
  }
  formerlyLive_.emplace_back();

  uint32_t to = std::ranges::find(live_, false) - live_.begin();
  for (uint32_t from = to; to < rowCount_; letReadersIn()) {
    const Change change(*this);
    const ShardView shard = view();
    for (const size_t end = std::min<size_t>(to + sliceRows, rowCount_); to < end; from++) {
      if (live_[from]) moveRow(shard, from, to++);
    }
  }
  formerlyLive_.back() = std::exchange(live_, std::move(live));
  if (formerlyLive_.size() > kCompactionsKept) formerlyLive_.pop_front();
  marked_ = std::move(marked);
  freeRows_ = std::vector<uint32_t>();
  compactions_++;
}

void Shard::moveKeyText() {
  const auto refAt = [&](uint32_t position) { return writable(view().keyCellAt(position)); };
  KeyText::Counts counts;
  for (uint32_t position = 0; position < rowCount_; position++)
    counts[KeyText::placeBytes(loadAt<TextRef>(refAt(position), 0).length)]++;
  auto text = std::make_unique<KeyText>(*heap_);
  text->reserve(counts);
  for (uint32_t position = 0; position < rowCount_; letReadersIn()) {
    const Change change(*this);
    for (size_t bytes = 0; bytes < kSliceBytes && position < rowCount_; position++) {
      const std::string_view key = view().keyOf(position);
      storeAt(refAt(position), 0, text->store(key));
      bytes += key.size() + 128;
    }
  }
  keyText_ = std::move(text);
  textHeapBytes_ = keyText_->heapBytes();
}

void Shard::compact() {
  moveRowsTogether();
  while (!chunks_.empty() && chunkedRows_ - rowsIn(chunks_.back()) >= rowCount_) dropLastChunk();
  formerSlots_ = 0;
  try {
    const size_t slots = std::max<size_t>(2 * rowCount_, 16);
    if (slots < slotCount()) resizeIndex(slots);
    if (shape_.keyType == KeyType::kString) moveKeyText();
  } catch (const Error&) {
    // Both need room for a copy. Without it they stay as they are, and later keys use their free places.
    return;
  }
}

uint32_t Shard::positionOf(Cursor cursor) const {
  auto position = static_cast<uint32_t>(cursor);
  const uint16_t since = compactions_ - (cursor >> 32);
  if (position == 0) return 0;
  if (since > formerlyLive_.size())
    throw Error(code::kConflict,
                "the rows have moved too often since the cursor was given; scan from the start");
  for (auto live = formerlyLive_.end() - since; live != formerlyLive_.end(); live++) {
    const auto before = static_cast<ptrdiff_t>(std::min<size_t>(position, live->size()));
    position = std::count(live->begin(), live->begin() + before, true);
  }
  return position;
}

}  // namespace hcomd
