#include "tables/lookup.h"

#include "tables/initial_rows.h"
#include "tables/shard_view.h"

namespace hcomd {
namespace {

// A shard that changes under this many tries is busy, or its writer is dead; only its owner can tell.
constexpr int kTries = 2;

// Where one shard's rows come from during one try.
struct Source {
  std::span<const std::byte> heap;
  std::optional<ShardView> view;
  // Of an index table.
  const std::byte* firstRow = nullptr;
  bool opened = false;
  size_t keysSeen = 0;
};

class Attempt {
 public:
  Attempt(const Lookup& lookup, const HeapOf& heapOf)
      : lookup_(lookup), heapOf_(heapOf), sources_(lookup.shape.shardCount), rows_(lookup.keys.count()) {}

  LookupResult run() {
    locateRows();
    LookupResult result{unreadableShards(), std::nullopt};
    if (!result.ask.empty()) return result;

    const RowLayout& row = lookup_.shape.row;
    const ScatteredRows rows{rows_, row.encoding, row.dim, [this](size_t i) { return standIn(i); }};
    const GoOn goOn = [&] { return lookup_.wanted() && (result.ask = unreadableShards()).empty(); };
    if (lookup_.pooling) {
      poolRows(rows, *lookup_.pooling, lookup_.floats(), goOn);
    } else if (lookup_.stride > 0) {
      decodeRows(rows, lookup_.floats(), goOn);
    } else {
      copyRows(rows, lookup_.output.data(), goOn);
    }
    if (!lookup_.wanted()) throw Error(code::kCancelled, "the client has left");
    if (!result.ask.empty()) return result;
    for (size_t i = 0; i < lookup_.found.size(); i++)
      lookup_.found[i] = std::byte{rows_[i] != nullptr && rows_[i] != zeros_.data()};
    result.firstMissing = firstMissing_;
    result.ask = unreadableShards();
    return result;
  }

 private:
  const std::byte* zeros() {
    zeros_.resize(lookup_.shape.row.valueBytes());
    return zeros_.data();
  }

  const std::byte* standIn(size_t i) {
    if (!firstMissing_) firstMissing_ = i;
    if (lookup_.missing != Missing::kInit) return lookup_.missing == Missing::kSkip ? nullptr : zeros();
    if (!initial_) initial_.emplace(lookup_.shape);
    return initial_->of(lookup_.keys.wordAt(i));
  }

  const ShardView* viewOf(ShardNumber shard) {
    Source& source = sources_[shard];
    if (!source.opened) {
      source.opened = true;
      if (lookup_.answers[shard].empty()) source.heap = heapOf_(shard);
      source.view = ShardView::open(lookup_.shape, shard, source.heap);
    }
    return source.view ? &*source.view : nullptr;
  }

  const std::byte* nextAnsweredRow(ShardNumber shard) {
    const auto answer = lookup_.answers[shard];
    if (answer.empty()) return nullptr;
    const size_t valueBytes = lookup_.shape.row.valueBytes();
    const size_t count = answer.size() / (valueBytes + 1);
    const size_t i = sources_[shard].keysSeen++;
    if (i >= count)
      throw Error(code::kInternal, text("the owner of shard ", shard, " answered with too few rows"));
    const std::byte presence = answer[count * valueBytes + i];
    if (presence == kUnavailable) return zeros();
    return presence == kAbsent ? nullptr : &answer[i * valueBytes];
  }

  // Where a row's address is arithmetic. The copies let the loop keep all but the keys in registers.
  void locateIndexRows() {
    const TableShape shape = lookup_.shape;
    const Keys keys = lookup_.keys;
    const size_t valueBytes = shape.row.valueBytes();
    const std::span sources(sources_);
    const std::span rows(rows_);
    for (size_t i = 0; i < rows.size(); i++) {
      const uint64_t key = keys.wordAt(i);
      const uint64_t row = shape.indexRowOf(key);
      const auto shard = static_cast<ShardNumber>(key - row * shape.shardCount);
      const std::byte*& first = sources[shard].firstRow;
      if (first == nullptr) [[unlikely]] {
        if (const ShardView* view = viewOf(shard)) first = view->rowAt(0);
      }
      rows[i] = first != nullptr ? first + row * valueBytes : nextAnsweredRow(shard);
    }
  }

  void locateRows() {
    const TableShape& shape = lookup_.shape;
    if (!shape.hashed()) return locateIndexRows();
    forEachKey(
        shape, lookup_.keys, [&](uint64_t word) { return viewOf(shape.shardOf(word)); },
        [&](size_t i, uint64_t word) {
          const ShardNumber shard = shape.shardOf(word);
          const ShardView* view = viewOf(shard);
          rows_[i] = view != nullptr ? view->find(lookup_.keys, i, word) : nextAnsweredRow(shard);
        });
  }

  std::vector<ShardNumber> unreadableShards() const {
    std::vector<ShardNumber> shards;
    for (ShardNumber shard = 0; shard < sources_.size(); shard++) {
      const Source& source = sources_[shard];
      if (!source.opened || !lookup_.answers[shard].empty()) continue;
      if (!source.view || !source.view->unchanged() || heapOf_(shard).data() != source.heap.data())
        shards.push_back(shard);
    }
    return shards;
  }

  const Lookup& lookup_;
  const HeapOf& heapOf_;
  std::vector<Source> sources_;
  std::vector<const std::byte*> rows_;
  std::vector<std::byte> zeros_;
  std::optional<InitialRows> initial_;
  std::optional<size_t> firstMissing_;
};

}  // namespace

void Lookup::validate() const {
  const size_t count = keys.count();
  if (pooling) pooling->validate(count);
  const size_t rows = pooling ? pooling->bagCount() : count;
  const size_t outputBytes = stride == 0 || rows == 0 ? rows * shape.row.valueBytes()
                                                      : ((rows - 1) * stride + shape.row.dim) * sizeof(float);
  if (output.size() != outputBytes || (!found.empty() && found.size() != count) ||
      answers.size() != shape.shardCount || (pooling ? stride < shape.row.dim : missing == Missing::kSkip)) {
    throw Error(code::kInternal, "a lookup's buffers do not match its keys");
  }
}

LookupResult runLookup(const Lookup& lookup, const HeapOf& heapOf) {
  lookup.validate();
  if (!lookup.wanted()) throw Error(code::kCancelled, "the client has left");
  LookupResult result;
  for (int tries = 0; tries < kTries; tries++) {
    result = Attempt(lookup, heapOf).run();
    if (result.ask.empty()) break;
  }
  return result;
}

}  // namespace hcomd
