#pragma once

#include <algorithm>
#include <span>

#include "kernels/prefetch.h"

namespace hcomd {

// Rows that lie anywhere in memory; null for an absent one.
using RowPointers = std::span<const std::byte* const>;

// Keeps about as many cache lines on their way as a core has room for. The hardware fetches the rest of a
// long row by itself.
class RowPrefetcher {
 public:
  RowPrefetcher(RowPointers rows, size_t rowBytes)
      : rows_(rowBytes > 0 ? rows : RowPointers()),
        bytes_(std::clamp<size_t>(rowBytes, 1, 512)),
        distance_(std::min<size_t>(8192 / bytes_, 32)) {
    for (size_t i = 0; i < distance_; i++) fetch(i);
  }

  void aheadOf(size_t row) const { fetch(row + distance_); }

 private:
  void fetch(size_t row) const {
    if (row >= rows_.size() || rows_[row] == nullptr) return;
    for (size_t offset = 0; offset < bytes_; offset += 64) prefetch(rows_[row] + offset);
    prefetch(rows_[row] + bytes_ - 1);
  }

  RowPointers rows_;
  size_t bytes_;
  size_t distance_;
};

}  // namespace hcomd
