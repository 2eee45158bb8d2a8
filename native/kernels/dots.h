#pragma once

#include <span>
#include <vector>

namespace hcomd {

// The dot products of many rows with a fixed set of queries. Their last bits depend on the machine.
class Dots {
 public:
  // A call takes a multiple of this many rows.
  static constexpr size_t kRowsAtOnce = 4;

  Dots(std::span<const float> queries, size_t dim);

  // Floats from one row to the next, which must be zeros past `dim`; and from one row's dots to the next's.
  size_t rowStride() const { return rowStride_; }
  size_t dotsStride() const { return dotsStride_; }

  // `squares` gets each row's product with itself.
  void run(std::span<const float> rows, float* dots, float* squares) const;

 private:
  size_t count_;
  size_t dim_;
  size_t rowStride_;
  // Many queries lie by column, so that a register holds one value of several; a few lie as rows do.
  bool byColumn_;
  size_t dotsStride_;
  std::vector<float> queries_;
};

}  // namespace hcomd
