#include "tables/lookup.h"

#include "tables/shard_view.h"

namespace hcomd {
namespace {

// A shard that changes under this many tries is busy, or its writer is dead; only its owner can tell.
constexpr int kTries = 2;

// Where one rank's rows come from during one try.
struct Source {
  std::span<const std::byte> heap;
  std::optional<ShardView> view;
  bool opened = false;
  size_t keysSeen = 0;
};

class Attempt {
 public:
  Attempt(const Lookup& lookup, const HeapOf& heapOf)
      : lookup_(lookup), heapOf_(heapOf), sources_(lookup.shape.worldSize), rows_(lookup.keys.count()) {}

  LookupResult run() {
    locateRows();
    LookupResult result{unreadableRanks(), std::nullopt};
    if (!result.ask.empty()) return result;

    const TableShape& shape = lookup_.shape;
    const GoOn goOn = [&] { return lookup_.wanted() && (result.ask = unreadableRanks()).empty(); };
    if (lookup_.pooling) {
      poolRows(rows_, shape.dtype, shape.dim, *lookup_.pooling,
               reinterpret_cast<float*>(lookup_.output.data()), goOn);
    } else {
      gatherRows(rows_, shape.rowBytes(), lookup_.output.data(), goOn);
    }
    if (!lookup_.wanted()) throw Error(code::kCancelled, "the client has left");
    if (!result.ask.empty()) return result;
    for (size_t i = 0; i < lookup_.found.size(); i++) lookup_.found[i] = std::byte{rows_[i] != nullptr};
    const auto missing = std::find(rows_.begin(), rows_.end(), nullptr);
    if (missing != rows_.end()) result.firstMissing = missing - rows_.begin();
    result.ask = unreadableRanks();
    return result;
  }

 private:
  const ShardView* viewOf(Rank rank) {
    Source& source = sources_[rank];
    if (!source.opened) {
      source.opened = true;
      if (lookup_.answers[rank].empty()) source.heap = heapOf_(rank);
      source.view = ShardView::open(lookup_.shape, source.heap);
    }
    return source.view ? &*source.view : nullptr;
  }

  const std::byte* nextAnsweredRow(Rank rank) {
    const auto answer = lookup_.answers[rank];
    if (answer.empty()) return nullptr;
    const size_t rowBytes = lookup_.shape.rowBytes();
    const size_t count = answer.size() / (rowBytes + 1);
    const size_t i = sources_[rank].keysSeen++;
    if (i >= count) throw Error(code::kInternal, text("rank ", rank, " answered with too few rows"));
    return answer[count * rowBytes + i] == std::byte{0} ? nullptr : &answer[i * rowBytes];
  }

  void locateRows() {
    const TableShape& shape = lookup_.shape;
    forEachKey(
        shape, lookup_.keys, [&](uint64_t word) { return viewOf(shape.ownerOf(word)); },
        [&](size_t i, uint64_t word) {
          const Rank owner = shape.ownerOf(word);
          const ShardView* view = viewOf(owner);
          rows_[i] = view != nullptr ? view->find(lookup_.keys, i, word) : nextAnsweredRow(owner);
        });
  }

  std::vector<Rank> unreadableRanks() const {
    std::vector<Rank> ranks;
    for (Rank rank = 0; rank < sources_.size(); rank++) {
      const Source& source = sources_[rank];
      if (!source.opened || !lookup_.answers[rank].empty()) continue;
      if (!source.view || !source.view->unchanged() || heapOf_(rank).data() != source.heap.data())
        ranks.push_back(rank);
    }
    return ranks;
  }

  const Lookup& lookup_;
  const HeapOf& heapOf_;
  std::vector<Source> sources_;
  std::vector<const std::byte*> rows_;
};

}  // namespace

void Lookup::validate() const {
  const size_t count = keys.count();
  if (pooling) pooling->validate(count);
  const size_t outputBytes =
      pooling ? (pooling->offsets.size() - 1) * shape.dim * sizeof(float) : count * shape.rowBytes();
  if (output.size() != outputBytes || (!found.empty() && found.size() != count) ||
      answers.size() != shape.worldSize) {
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
