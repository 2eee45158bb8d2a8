#include "kernels/gather.h"

#include <algorithm>
#include <bit>
#include <vector>

#include "kernels/convert.h"
#include "kernels/cpu.h"
#include "kernels/unaligned.h"

namespace hcomd {
namespace {

// Keeps about as many cache lines on their way as a core has room for. The hardware fetches the rest of a
// long row by itself.
class RowPrefetcher {
 public:
  RowPrefetcher(RowPointers rows, size_t rowBytes)
      : rows_(rows), bytes_(std::min<size_t>(rowBytes, 512)), distance_(std::min<size_t>(4096 / bytes_, 32)) {
    for (size_t i = 0; i < distance_; i++) fetch(i);
  }

  void aheadOf(size_t row) const { fetch(row + distance_); }

 private:
  void fetch(size_t row) const {
    if (row >= rows_.size() || rows_[row] == nullptr) return;
    for (size_t offset = 0; offset < bytes_; offset += 64) __builtin_prefetch(rows_[row] + offset);
    __builtin_prefetch(rows_[row] + bytes_ - 1);
  }

  RowPointers rows_;
  size_t bytes_;
  size_t distance_;
};

// A mask that is zero in the index of every row after which to ask `GoOn`.
size_t askingMask(size_t rowBytes) { return std::bit_floor((size_t{4} << 20) / rowBytes) - 1; }

// Inlined into each caller, and so vectorised for that caller's instruction set.
[[gnu::always_inline]] inline void pool(RowPointers rows, Dtype dtype, size_t dim, const Pooling& pooling,
                                        float* output, const GoOn& goOn) {
  const size_t mask = askingMask(dim * sizeOf(dtype));
  const RowPrefetcher prefetcher(rows, dim * sizeOf(dtype));
  std::vector<float> widened(dim);
  for (size_t bag = 0; bag + 1 < pooling.offsets.size(); bag++) {
    float* __restrict pooled = output + bag * dim;
    const size_t begin = pooling.offsets[bag];
    const size_t end = pooling.offsets[bag + 1];
    std::fill_n(pooled, dim, 0.0F);
    for (size_t i = begin; i < end; i++) {
      if (((i + 1) & mask) == 0 && !goOn()) return;
      prefetcher.aheadOf(i);
      const std::byte* row = rows[i];
      if (row == nullptr || dtype != Dtype::kFloat32) {
        if (row == nullptr) std::fill(widened.begin(), widened.end(), 0.0F);
        if (row != nullptr) widenToFloat32(dtype, row, widened.data(), dim);
        row = reinterpret_cast<const std::byte*>(widened.data());
      }
      if (pooling.mode != PoolingMode::kMax) {
        const float weight = pooling.weights.empty() ? 1 : pooling.weights[i];
        for (size_t j = 0; j < dim; j++) pooled[j] += weight * loadAt<float>(row, j);
      } else if (i == begin) {
        std::memcpy(pooled, row, dim * sizeof(float));
      } else {
        for (size_t j = 0; j < dim; j++)
          pooled[j] = loadAt<float>(row, j) > pooled[j] ? loadAt<float>(row, j) : pooled[j];
      }
    }
  }
  if (pooling.mode == PoolingMode::kMean) divideByBagSizes(pooling.offsets, dim, output);
}

#ifdef HCOMD_AVX2
HCOMD_AVX2 void poolAvx2(RowPointers rows, Dtype dtype, size_t dim, const Pooling& pooling, float* output,
                         const GoOn& goOn) {
  pool(rows, dtype, dim, pooling, output, goOn);
}
#endif

}  // namespace

void gatherRows(RowPointers rows, size_t rowBytes, std::byte* output, const GoOn& goOn) {
  const size_t mask = askingMask(rowBytes);
  const RowPrefetcher prefetcher(rows, rowBytes);
  for (size_t i = 0; i < rows.size(); i++) {
    if (((i + 1) & mask) == 0 && !goOn()) return;
    prefetcher.aheadOf(i);
    if (rows[i] != nullptr) {
      std::memcpy(output + i * rowBytes, rows[i], rowBytes);
    } else {
      std::memset(output + i * rowBytes, 0, rowBytes);
    }
  }
}

void divideByBagSizes(std::span<const uint32_t> offsets, size_t dim, float* sums) {
  for (size_t bag = 0; bag + 1 < offsets.size(); bag++) {
    const auto size = static_cast<float>(std::max(1U, offsets[bag + 1] - offsets[bag]));
    for (size_t j = 0; j < dim; j++) sums[bag * dim + j] /= size;
  }
}

void Pooling::validate(size_t rowCount) const {
  if (offsets.empty() || (!weights.empty() && weights.size() != rowCount)) {
    throw Error(code::kInternal, "the offsets or weights do not fit the keys");
  }
  const auto refuse = [&](size_t i, const std::string& rule) {
    throw Error(code::kInvalidRequest, text("offsets[", i, "] is ", offsets[i], "; ", rule));
  };
  if (offsets[0] != 0) refuse(0, "the first bag starts at 0");
  for (size_t i = 1; i < offsets.size(); i++) {
    if (offsets[i] < offsets[i - 1])
      refuse(i, text("it must not be below the one before it, ", offsets[i - 1]));
    if (offsets[i] > rowCount) refuse(i, text("there are only ", rowCount, " keys"));
  }
  if (offsets.back() != rowCount)
    refuse(offsets.size() - 1, text("the last must be the number of keys, ", rowCount));
}

void poolRows(RowPointers rows, Dtype dtype, size_t dim, const Pooling& pooling, float* output,
              const GoOn& goOn) {
#ifdef HCOMD_AVX2
  if (hasAvx2()) return poolAvx2(rows, dtype, dim, pooling, output, goOn);
#endif
  pool(rows, dtype, dim, pooling, output, goOn);
}

}  // namespace hcomd
