#include "tables/neighbours.h"

namespace hcomd {
namespace {

// limits.nearestKeyBytes.
constexpr size_t kMostTextBytes = 16 << 20;

}  // namespace

Neighbours::Neighbours(KeyType keyType, size_t queryCount, size_t k)
    : stringKeys_(keyType == KeyType::kString), k_(k), best_(queryCount) {}

void Neighbours::offer(size_t query, float score, std::string_view key, bool mayRepeat) {
  if (score < bar(query)) return;
  std::vector<Neighbour>& best = best_[query];
  Neighbour offered{score, stringKeys_ ? std::string(key) : std::string(key.rbegin(), key.rend())};
  if (best.size() == k_ && !(offered < best.front())) return;
  if (mayRepeat && std::ranges::find(best, offered.key, &Neighbour::key) != best.end()) return;
  if (best.size() == k_) {
    std::pop_heap(best.begin(), best.end());
    textBytes_ -= best.back().key.size();
    best.pop_back();
  }
  if ((textBytes_ += key.size()) > kMostTextBytes) {
    throw Error(code::kTooLarge, text("the neighbours' keys are past the limit of ", kMostTextBytes,
                                      " bytes (nearestKeyBytes); ask for fewer"));
  }
  best.push_back(std::move(offered));
  std::push_heap(best.begin(), best.end());
}

Batch Neighbours::finish() {
  BatchBuilder batch(stringKeys_, 0);
  // They differ only if rows came or went during the search.
  size_t count = k_;
  for (const auto& best : best_) count = std::min(count, best.size());
  for (uint32_t query = 0; query < best_.size(); query++) {
    std::sort_heap(best_[query].begin(), best_[query].end());
    for (Neighbour& neighbour : std::span(best_[query]).first(count)) {
      if (!stringKeys_) std::ranges::reverse(neighbour.key);
      const Row row{query, neighbour.score};
      batch.add(neighbour.key, std::as_bytes(std::span(&row, 1)));
    }
  }
  return batch.finish();
}

}  // namespace hcomd
