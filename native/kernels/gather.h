#pragma once

#include <array>
#include <functional>
#include <span>
#include <string_view>

#include "kernels/encoding.h"
#include "kernels/row_prefetcher.h"

// Kernels over rows that lie anywhere in memory. They are bound by cache misses, so they fetch rows ahead.
namespace hcomd {

// Asked after each few megabytes. Once it says no, the kernel returns with its output unfinished.
using GoOn = std::function<bool()>;

struct ScatteredRows {
  RowPointers pointers;
  Encoding encoding = Encoding::kFloat32;
  size_t dim = 0;
  // The encoded row that stands in for absent row `i`, valid until the next call. Null leaves it out of its
  // bag.
  std::function<const std::byte*(size_t i)> standIn;
};

// Rows of floats that may lie apart, as the columns of one table among many do.
struct FloatRows {
  float* first;
  size_t stride;

  float* at(size_t row) const { return first + row * stride; }
};

// As they are encoded, end to end.
void copyRows(const ScatteredRows& rows, std::byte* output, const GoOn& goOn);
void decodeRows(const ScatteredRows& rows, FloatRows output, const GoOn& goOn);

enum class PoolingMode : uint8_t { kSum, kMean, kMax };
inline constexpr std::array<std::string_view, 3> kPoolingModeNames = {"sum", "mean", "max"};

struct Pooling {
  PoolingMode mode;
  // Bag i is rows offsets[i] up to offsets[i + 1].
  std::span<const uint32_t> offsets;
  // One per row, or none.
  std::span<const float> weights;

  // Throws unless `poolRows` can use it for `rowCount` rows.
  void validate(size_t rowCount) const;
  size_t bagCount() const { return offsets.size() - 1; }
};

// Writes `dim` floats per bag; an empty bag is zeros.
void poolRows(const ScatteredRows& rows, const Pooling& pooling, FloatRows output, const GoOn& goOn);

}  // namespace hcomd
