#include "tables/write_group.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <random>

#include "kernels/convert.h"
#include "kernels/row_prefetcher.h"
#include "tables/initial_rows.h"
#include "tables/key_numbers.h"

namespace hcomd {
namespace {

bool readsRows(const Write& write) { return write.kind != WriteKind::kSet && write.kind != WriteKind::kLoad; }

void validate(const Shard& shard, const Write& write) {
  const RowLayout& row = shard.shape().row;
  const WriteKind kind = write.kind;
  const size_t count = write.keys.count();
  const size_t recordsBytes = count * row.recordBytes(shard.timed());
  const bool computes = kind == WriteKind::kAdd || kind == WriteKind::kGradient;
  bool fits = write.room.empty() ? !readsRows(write) && write.rows.size() == recordsBytes
                                 : write.room.size() >= recordsBytes + write.keys.byteLength();
  if (kind == WriteKind::kDelete) {
    fits = shard.shape().hashed() && write.rows.empty() && write.room.empty();
  } else if (kind == WriteKind::kLoad) {
    fits = write.room.empty() && (write.rows.size() == count * row.recordBytes(false) || fits);
  } else {
    fits = fits && write.rows.size() == count * (computes ? row.dim * sizeof(float) : row.valueBytes());
  }
  if (count > 0 && (!fits || (computes && row.quantized())))
    throw Error(code::kInternal, "the write does not fit its table");
  shard.requireOwned(write.keys);
}

// The rows that a write's keys have before it; null for an absent one.
struct Found {
  std::vector<const std::byte*> values;
  std::vector<const std::byte*> states;
};

// A write's records and keys, on their way into its room.
class Result {
 public:
  Result(const Shard& shard, const Write& write, size_t count)
      : count_(count),
        rowsBytes_(count * shard.shape().row.recordBytes(shard.timed())),
        records(shard.shape().row, count, write.room.first(rowsBytes_)),
        keys(write.keys.areStrings(), count, write.room.data() + rowsBytes_) {
    const TimeMs now = nowMs();
    for (size_t i = 0; records.timed() && i < count; i++) storeAt(records.times(), i, now);
  }

  void clearState() const { std::fill(records.stateAt(0), records.stateAt(count_), std::byte{0}); }
  BatchPlace place() const { return {0, count_, rowsBytes_, keys.byteLength()}; }

 private:
  size_t count_;
  size_t rowsBytes_;

 public:
  const Records<std::byte> records;
  KeyWriter keys;
};

class Group {
 public:
  Group(const Shard& shard, size_t rememberedKeys)
      : shard_(shard), shape_(shard.shape()), view_(shard.view()), written_(rememberedKeys) {}

  PreparedWrite prepare(const Write& write) {
    const size_t count = write.keys.count();
    if (count == 0) return {};
    if (write.kind == WriteKind::kDelete) return {{}, pick(write.keys, true).size()};
    if (write.kind == WriteKind::kInsert) {
      const std::vector<uint32_t> absent = pick(write.keys, false);
      return {assign(write, absent), absent.size()};
    }
    if (write.kind == WriteKind::kAdd) return {add(write), count};
    if (write.kind == WriteKind::kGradient) return {descend(write), count};
    if (write.room.empty()) return {{}, count};
    std::vector<uint32_t> all(count);
    std::iota(all.begin(), all.end(), 0);
    return {assign(write, all), count};
  }

  // For the writes after it. No records means a delete.
  void remember(const Keys& keys, std::span<const std::byte> bytes) {
    const Records records(shape_.row, bytes.empty() ? 0 : keys.count(), bytes);
    for (size_t i = 0; i < keys.count(); i++) {
      const uint32_t number = written_.add(keys, i, keys.wordAt(i));
      rows_.resize(written_.count());
      rows_[number] = bytes.empty() ? RowColumns{} : RowColumns{records.valueAt(i), records.stateAt(i)};
    }
  }

  void addRoomForNewKeys(const Keys& keys, Shard::Room& room) const {
    eachKey(keys, [&](size_t i, uint64_t word) {
      if (view_.positionOf(keys, i, word)) return;
      room.rows++;
      if (keys.areStrings()) room.text[KeyText::placeBytes(keys.bytesAt(i).size())]++;
    });
  }

 private:
  template <typename Visit>
  void eachKey(const Keys& keys, const Visit& visit) const {
    forEachKey(
        shape_, keys, [&](uint64_t) { return &view_; }, visit);
  }

  RowColumns rowOf(const Keys& keys, size_t i, uint64_t word) const {
    if (const auto number = rows_.empty() ? std::nullopt : written_.find(keys, i, word))
      return rows_[*number];
    const auto position = view_.positionOf(keys, i, word);
    return position ? RowColumns{view_.rowAt(*position), shard_.stateAt(*position)} : RowColumns{};
  }

  Found find(const Keys& keys) const {
    Found found{std::vector<const std::byte*>(keys.count()), std::vector<const std::byte*>(keys.count())};
    eachKey(keys, [&](size_t i, uint64_t word) {
      const RowColumns row = rowOf(keys, i, word);
      found.values[i] = row.value;
      found.states[i] = row.state;
    });
    return found;
  }

  // The first position of each key that has a row, or of each that has none.
  std::vector<uint32_t> pick(const Keys& keys, bool present) const {
    KeyNumbers seen(keys.count());
    std::vector<uint32_t> picked;
    eachKey(keys, [&](size_t i, uint64_t word) {
      if ((rowOf(keys, i, word).value != nullptr) == present && seen.add(keys, i, word) == picked.size())
        picked.push_back(i);
    });
    return picked;
  }

  BatchPlace assign(const Write& write, std::span<const uint32_t> picked) const {
    const size_t valueBytes = shape_.row.valueBytes();
    Result result(shard_, write, picked.size());
    result.clearState();
    for (size_t i = 0; i < picked.size(); i++) {
      result.keys.add(write.keys.bytesAt(picked[i]));
      std::memcpy(result.records.valueAt(i), &write.rows[picked[i] * valueBytes], valueBytes);
    }
    return result.place();
  }

  void readRow(const Found& found, const Keys& keys, size_t i, float* values, void* state) {
    if (found.values[i] == nullptr && !initial_) initial_.emplace(shape_);
    const std::byte* value = found.values[i] != nullptr ? found.values[i] : initial_->of(keys.wordAt(i));
    decodeRow(shape_.row.encoding, shape_.row.dim, value, values);
    if (found.states[i] != nullptr) std::memcpy(state, found.states[i], shape_.row.stateBytes);
    if (found.states[i] == nullptr) std::memset(state, 0, shape_.row.stateBytes);
  }

  Error notFinite(const Write& write, size_t i, std::string_view what) const {
    // A string key is the user's text, which only JavaScript can quote safely.
    const std::string key =
        write.keys.areStrings() ? "one of the keys" : text("the key ", write.keys.wordAt(i));
    return {code::kInvalidRequest,
            text("after this ", kWriteKindNames[static_cast<size_t>(write.kind)], ", ", what, " of ", key,
                 " would not be finite in ", kEncodingNames[static_cast<size_t>(shape_.row.encoding)],
                 "; send smaller values, set that row, or use a wider dtype")};
  }

  // A value that was set to NaN or an infinity refuses nothing: a small write is not rehearsed, and would be
  // left half done.
  void encodeMoved(const Write& write, const Found& found, size_t i, const float* values,
                   std::byte* row) const {
    const auto [encoding, dim] = std::pair(shape_.row.encoding, shape_.row.dim);
    if (encodeRow(encoding, dim, values, row)) return;
    std::vector<float> moved(dim);
    if (found.values[i] != nullptr) decodeRow(encoding, dim, found.values[i], moved.data());
    for (size_t j = 0; j < dim; j++) moved[j] = std::isfinite(moved[j]) ? values[j] : 0;
    if (!encodeRow(encoding, dim, moved.data(), row)) throw notFinite(write, i, "a value");
    narrowFromFloat32(dtypeOf(encoding), values, row, dim);
  }

  // Duplicates are summed in float32, so a 16-bit row is rounded once per write.
  BatchPlace add(const Write& write) {
    const Keys& keys = write.keys;
    const size_t dim = shape_.row.dim;
    const Found found = find(keys);
    KeyNumbers distinct(keys.count());
    std::vector<uint32_t> numbers(keys.count());
    for (size_t i = 0; i < keys.count(); i++) numbers[i] = distinct.add(keys, i, keys.wordAt(i));

    Result result(shard_, write, distinct.count());
    std::vector<float> sums(distinct.count() * dim);
    std::vector<uint32_t> firsts;
    const RowPrefetcher prefetcher(found.values, shape_.row.valueBytes());
    for (size_t i = 0; i < keys.count(); i++) {
      prefetcher.aheadOf(i);
      float* sum = &sums[numbers[i] * dim];
      if (numbers[i] == firsts.size()) {
        firsts.push_back(i);
        result.keys.add(keys.bytesAt(i));
        readRow(found, keys, i, sum, result.records.stateAt(numbers[i]));
      }
      for (size_t j = 0; j < dim; j++) sum[j] += loadAt<float>(write.rows.data(), i * dim + j);
    }
    for (size_t number = 0; number < firsts.size(); number++)
      encodeMoved(write, found, firsts[number], &sums[number * dim], result.records.valueAt(number));
    return result.place();
  }

  BatchPlace descend(const Write& write) {
    thread_local std::mt19937 random(std::random_device{}());
    const RowLayout& row = shape_.row;
    const Found found = find(write.keys);
    const size_t leftOut = write.onlyPresent ? std::ranges::count(found.values, nullptr) : 0;
    Result result(shard_, write, write.keys.count() - leftOut);
    std::vector<float> floats(2 * size_t{row.dim} + row.stateBytes / sizeof(float));
    float* values = floats.data();
    float* gradient = values + row.dim;
    float* state = gradient + row.dim;
    const RowPrefetcher valuePrefetcher(found.values, row.valueBytes());
    const RowPrefetcher statePrefetcher(found.states, row.stateBytes);
    for (size_t i = 0, record = 0; i < write.keys.count(); i++) {
      valuePrefetcher.aheadOf(i);
      statePrefetcher.aheadOf(i);
      if (write.onlyPresent && found.values[i] == nullptr) continue;
      result.keys.add(write.keys.bytesAt(i));
      readRow(found, write.keys, i, values, state);
      std::memcpy(gradient, &write.rows[i * row.dim * sizeof(float)], row.dim * sizeof(float));
      if (!shape_.optimizer.update(row.dim, gradient, write.stepSize, values, state))
        throw notFinite(write, i, "the optimizer's state");
      if (row.encoding != Encoding::kFloat32) roundStochastically(row.encoding, row.dim, values, random());
      encodeMoved(write, found, i, values, result.records.valueAt(record));
      std::memcpy(result.records.stateAt(record++), state, row.stateBytes);
    }
    return result.place();
  }

  const Shard& shard_;
  const TableShape& shape_;
  const ShardView view_;
  // The rows as the group's earlier writes will leave them.
  KeyNumbers written_;
  std::vector<RowColumns> rows_;
  std::optional<InitialRows> initial_;
};

}  // namespace

std::vector<PreparedWrite> prepareWrites(Shard& shard, std::span<const Write> writes) {
  size_t lastReader = 0;
  size_t rememberedKeys = 0;
  for (size_t w = 0, keysBefore = 0; w < writes.size(); keysBefore += writes[w++].keys.count()) {
    validate(shard, writes[w]);
    if (!readsRows(writes[w])) continue;
    lastReader = w;
    rememberedKeys = keysBefore;
  }

  Group group(shard, rememberedKeys);
  std::vector<PreparedWrite> prepared;
  Shard::Room room;
  for (const Write& write : writes) {
    const BatchPlace change = prepared.emplace_back(group.prepare(write)).change;
    const bool asItStands = write.room.empty();
    const Keys keys =
        asItStands ? write.keys
                   : Keys(shard.shape(), change.count, write.room.subspan(change.rowsBytes, change.keyBytes));
    if (write.kind != WriteKind::kDelete && shard.shape().hashed()) group.addRoomForNewKeys(keys, room);
    if (prepared.size() <= lastReader)
      group.remember(keys, asItStands ? write.rows : write.room.first(change.rowsBytes));
  }
  shard.reserve(room);
  return prepared;
}

}  // namespace hcomd
