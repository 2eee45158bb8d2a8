#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "kernels/dtype.h"

namespace hcomd {

// adasum(a, b) = (1 - a.b / 2|a|^2) a + (1 - a.b / 2|b|^2) b, pairwise up a tree: each level pairs
// neighbours and carries an odd one up. A level's weights need dot products over the whole vector, so the
// levels are fixed one at a time. Inner nodes are never stored: each pass recomputes them from the leaves,
// in float64, which keeps memory constant and rounds only the result.
class AdasumTree {
 public:
  // The same stretch of each member's vector, in group order.
  using Leaves = std::span<const std::byte* const>;

  AdasumTree(Dtype dtype, size_t leafCount);

  bool complete() const { return openNodes_ == 1; }
  // a.b, |a|^2 and |b|^2 for each pair of the lowest open level.
  size_t productCount() const { return openNodes_ / 2 * 3; }

  void addProducts(Leaves leaves, size_t count, std::span<double> products);
  // Fixes that level, given its products over the whole vector.
  void closeLevel(std::span<const double> products);
  // Once complete. `result` may be one of the leaves.
  void evaluate(Leaves leaves, size_t count, std::byte* result);

 private:
  static constexpr size_t kTile = 256;

  // Leaves `count` elements of each open node in its row of `rows_`.
  void computeOpenNodes(Leaves leaves, size_t at, size_t count);
  double* row(size_t node) { return rows_.data() + node * kTile; }

  const Dtype dtype_;
  size_t openNodes_;
  // Per closed level, each node's weight in its parent.
  std::vector<std::vector<double>> weights_;
  std::vector<double> rows_;
};

}  // namespace hcomd
