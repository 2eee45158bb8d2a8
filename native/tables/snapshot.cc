#include "tables/snapshot.h"

namespace hcomd {
namespace {

constexpr size_t kBlockBytes = 256 << 10;
constexpr size_t kHeadBytes = 2 * sizeof(uint64_t);

}  // namespace

Snapshot::Snapshot(std::shared_ptr<Shard> shard) : shard_(std::move(shard)), layout_(shard_->shape().row) {
  const std::scoped_lock lock(shard_->positionsMutex_, shard_->mutex_);
  rowCount_ = shard_->rowCount();
  timed_ = shard_->timed();
  waiting_ = shard_->shape().hashed() ? shard_->live_ : std::vector<bool>(rowCount_, true);
  shard_->snapshots_.push_back(this);
}

Snapshot::~Snapshot() {
  const std::lock_guard lock(shard_->mutex_);
  std::erase(shard_->snapshots_, this);
}

size_t Snapshot::copyBytes(size_t keyBytes) const {
  return kHeadBytes + keyBytes + layout_.recordBytes(false);
}

Snapshot::Row Snapshot::rowAt(const ShardView& view, uint32_t position) const {
  return {{view.rowAt(position), shard_->stateAt(position)}, timed_ ? shard_->timeAt(position) : 0};
}

std::byte* Snapshot::roomFor(size_t bytes) {
  if (copies_.empty() || copies_.back().filledBytes + bytes > copies_.back().block->size())
    copies_.push_back({shard_->heap_->allocate(std::clamp(kBlockBytes, bytes, bytes * rowCount_))});
  Copies& last = copies_.back();
  last.filledBytes += bytes;
  keptBytes_.store(keptBytes_ + bytes, std::memory_order_relaxed);
  return last.block->data() + last.filledBytes - bytes;
}

void Snapshot::keep(const ShardView& view, uint32_t position) {
  if (!isWaiting(position)) return;
  waiting_[position] = false;
  uint64_t buffer = 0;
  const std::string_view key = shard_->keyAt(view, position, buffer);
  try {
    std::byte* copy = roomFor(copyBytes(key.size()));
    const Row row = rowAt(view, position);
    storeAt<uint64_t>(copy, 0, key.size());
    storeAt(copy, 1, row.time);
    copy = std::ranges::copy(std::as_bytes(std::span(key)), copy + kHeadBytes).out;
    copy = std::copy_n(row.columns.value, layout_.valueBytes(), copy);
    std::copy_n(row.columns.state, layout_.stateBytes, copy);
  } catch (const Error&) {
    failed_ = true;
    waiting_.clear();
    copies_.clear();
  }
}

void Snapshot::move(uint32_t from, uint32_t to) {
  if (!isWaiting(from)) return;
  waiting_[from] = false;
  waiting_[to] = true;
  firstWaiting_ = std::min(firstWaiting_, to);
}

Snapshot::Row Snapshot::takeCopy(BatchBuilder& keys, std::vector<Copies>& spent) {
  Copies& first = copies_.front();
  const std::byte* copy = first.block->data() + first.takenBytes;
  const auto keyBytes = loadAt<uint64_t>(copy, 0);
  keys.add({reinterpret_cast<const char*>(copy + kHeadBytes), keyBytes}, {});
  first.takenBytes += copyBytes(keyBytes);
  keptBytes_.store(keptBytes_ - copyBytes(keyBytes), std::memory_order_relaxed);
  if (first.takenBytes == first.filledBytes) {
    spent.push_back(std::move(first));
    copies_.pop_front();
  }
  const std::byte* value = copy + kHeadBytes + keyBytes;
  return {{value, value + layout_.valueBytes()}, loadAt<TimeMs>(copy, 1)};
}

Batch Snapshot::take(size_t mostBytes) {
  const size_t recordBytes = layout_.recordBytes(timed_);
  BatchBuilder keys(shard_->shape().keyType == KeyType::kString, 0);
  std::vector<Row> rows;
  const auto hasRoom = [&] { return keys.byteLength() + rows.size() * recordBytes < mostBytes; };
  // Freed after the lock is, since that takes a while.
  std::vector<Copies> spent;
  const std::lock_guard lock(shard_->mutex_);
  if (failed_) {
    throw Error(code::kOutOfMemory,
                "a rank had no memory left to keep the rows that were written during the backup as they "
                "were; raise its --memory-limit, or back up when there are fewer writes");
  }
  while (!copies_.empty() && hasRoom()) rows.push_back(takeCopy(keys, spent));
  const ShardView view = shard_->view();
  for (uint64_t buffer = 0; firstWaiting_ < waiting_.size() && hasRoom(); firstWaiting_++) {
    if (!waiting_[firstWaiting_]) continue;
    waiting_[firstWaiting_] = false;
    keys.add(shard_->keyAt(view, firstWaiting_, buffer), {});
    rows.push_back(rowAt(view, firstWaiting_));
  }

  Batch batch = keys.finish();
  batch.rows.resize(rows.size() * recordBytes);
  const Records records(layout_, rows.size(), std::span(batch.rows));
  for (size_t i = 0; i < rows.size(); i++) {
    std::copy_n(rows[i].columns.value, layout_.valueBytes(), records.valueAt(i));
    std::copy_n(rows[i].columns.state, layout_.stateBytes, records.stateAt(i));
    if (timed_) storeAt(records.times(), i, rows[i].time);
  }
  return batch;
}

}  // namespace hcomd
