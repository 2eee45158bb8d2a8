#pragma once

#include <array>
#include <functional>
#include <span>
#include <string_view>

#include "kernels/dtype.h"

// Kernels over rows that lie anywhere in memory. They are bound by cache misses, so they fetch rows ahead.
namespace hcomd {

// A null row counts as zeros.
using RowPointers = std::span<const std::byte* const>;

// Asked after each few megabytes. Once it says no, the kernel returns with its output unfinished.
using GoOn = std::function<bool()>;

void gatherRows(RowPointers rows, size_t rowBytes, std::byte* output, const GoOn& goOn);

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
};

// Writes `dim` floats per bag; an empty bag is zeros.
void poolRows(RowPointers rows, Dtype dtype, size_t dim, const Pooling& pooling, float* output,
              const GoOn& goOn);

// Turns the sums of bags into their means.
void divideByBagSizes(std::span<const uint32_t> offsets, size_t dim, float* sums);

}  // namespace hcomd
