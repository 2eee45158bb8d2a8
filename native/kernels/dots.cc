#include "kernels/dots.h"

#include "kernels/lanes.h"

namespace hcomd {
namespace {

constexpr size_t kWidestLanes = 16;
constexpr size_t kRows = Dots::kRowsAtOnce;

size_t padded(size_t count) { return (count + kWidestLanes - 1) / kWidestLanes * kWidestLanes; }

template <size_t kCount>
float sumOfLanes(const float* lanes) {
  if constexpr (kCount == 1) {
    return lanes[0];
  } else {
    std::array<float, kCount / 2> halves{};
    for (size_t i = 0; i < halves.size(); i++) halves[i] = lanes[i] + lanes[i + halves.size()];
    return sumOfLanes<kCount / 2>(halves.data());
  }
}

template <typename Lanes>
float dotOf(const float* a, const float* b, size_t count) {
  typename Lanes::Floats sum{}, left{}, right{};
  for (size_t j = 0; j < count; j += Lanes::kCount) {
    loadLanes(a + j, left);
    loadLanes(b + j, right);
    Lanes::multiplyAdd(sum, left, right);
  }
  std::array<float, Lanes::kCount> lanes{};
  storeLanes(lanes.data(), sum);
  return sumOfLanes<Lanes::kCount>(lanes.data());
}

// kRows rows by kRegisters registers of queries, whose sums stay in registers throughout.
template <typename Lanes, size_t kRegisters>
void multiplyTile(const float* rows, size_t rowStride, size_t dim, const float* columns, size_t stride,
                  float* dots) {
  using Floats = typename Lanes::Floats;
  Floats sums[kRows][kRegisters] = {};
  for (size_t j = 0; j < dim; j++) {
    Floats queries[kRegisters];
#pragma GCC unroll 4
    for (size_t q = 0; q < kRegisters; q++) loadLanes(columns + j * stride + q * Lanes::kCount, queries[q]);
#pragma GCC unroll 4
    for (size_t row = 0; row < kRows; row++) {
      const Floats value = rows[row * rowStride + j] - Floats{};
#pragma GCC unroll 4
      for (size_t q = 0; q < kRegisters; q++) Lanes::multiplyAdd(sums[row][q], value, queries[q]);
    }
  }
#pragma GCC unroll 4
  for (size_t row = 0; row < kRows; row++) {
#pragma GCC unroll 4
    for (size_t q = 0; q < kRegisters; q++) storeLanes(dots + row * stride + q * Lanes::kCount, sums[row][q]);
  }
}

template <typename Lanes>
void multiply(std::span<const float> rows, size_t rowStride, size_t dim, const float* columns, size_t stride,
              float* dots) {
  // AVX2 has half the registers that the others have.
  constexpr size_t kRegisters = Lanes::kCount == 8 ? 2 : 4;
  for (size_t q = 0; q < stride;) {
    const bool whole = q + kRegisters * Lanes::kCount <= stride;
    for (size_t row = 0; row * rowStride < rows.size(); row += kRows) {
      const float* first = &rows[row * rowStride];
      float* output = dots + row * stride + q;
      if (whole) multiplyTile<Lanes, kRegisters>(first, rowStride, dim, columns + q, stride, output);
      if (!whole) multiplyTile<Lanes, 1>(first, rowStride, dim, columns + q, stride, output);
    }
    q += (whole ? kRegisters : 1) * Lanes::kCount;
  }
}

}  // namespace

Dots::Dots(std::span<const float> queries, size_t dim)
    : count_(queries.size() / dim),
      dim_(dim),
      rowStride_(padded(dim)),
      byColumn_(count_ >= kWidestLanes / 2),
      dotsStride_(byColumn_ ? padded(count_) : count_),
      queries_(dotsStride_ * rowStride_) {
  for (size_t q = 0; q < count_; q++) {
    for (size_t j = 0; j < dim; j++)
      queries_[byColumn_ ? j * dotsStride_ + q : q * rowStride_ + j] = queries[q * dim + j];
  }
}

void Dots::run(std::span<const float> rows, float* dots, float* squares) const {
  vectorised([&]<typename Lanes>(Lanes) {
    for (size_t row = 0; row * rowStride_ < rows.size(); row++) {
      const float* values = &rows[row * rowStride_];
      squares[row] = dotOf<Lanes>(values, values, rowStride_);
      for (size_t q = 0; !byColumn_ && q < count_; q++)
        dots[row * count_ + q] = dotOf<Lanes>(values, &queries_[q * rowStride_], rowStride_);
    }
    if (byColumn_) multiply<Lanes>(rows, rowStride_, dim_, queries_.data(), dotsStride_, dots);
  });
}

}  // namespace hcomd
