#pragma once

#include <cmath>
#include <string>

#include "tables/batch.h"

namespace hcomd {

// The best `k` keys so far for each of some queries: highest score first, and then lowest key.
class Neighbours {
 public:
  // A row of the batches in which they travel.
  struct Row {
    uint32_t query;
    float score;
  };

  Neighbours(KeyType keyType, size_t queryCount, size_t k);

  // A key with a lower score is of no use to the query.
  float bar(size_t query) const { return best_[query].size() < k_ ? -INFINITY : best_[query].front().score; }
  // `mayRepeat` costs a search, and keeps only the first offer of a key. Throws TOO_LARGE.
  void offer(size_t query, float score, std::string_view key, bool mayRepeat = false);
  // By query, best first, and as many for each.
  Batch finish();

 private:
  struct Neighbour {
    float score;
    // In the order of the keys: integers are big-endian.
    std::string key;

    bool operator<(const Neighbour& other) const {
      return score != other.score ? score > other.score : key < other.key;
    }
  };

  bool stringKeys_;
  size_t k_;
  size_t textBytes_ = 0;
  // Heaps, with the worst in front.
  std::vector<std::vector<Neighbour>> best_;
};

}  // namespace hcomd
