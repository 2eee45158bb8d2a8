#include "kernels/optimizer.h"

#include <numeric>

#include "kernels/lanes.h"

namespace hcomd {
namespace {

// In the same order whatever the width of a register.
float sumOfSquares(const float* values, size_t count) {
  std::array<float, 16> sums{};
  size_t j = 0;
  for (; j + sums.size() <= count; j += sums.size()) {
    for (size_t lane = 0; lane < sums.size(); lane++) sums[lane] += values[j + lane] * values[j + lane];
  }
  for (; j < count; j++) sums[0] += values[j] * values[j];
  return std::accumulate(sums.begin(), sums.end(), 0.0F);
}

bool step(const Optimizer optimizer, size_t dim, const float* __restrict gradient, float stepSize,
          float* __restrict row, float* __restrict state) {
  if (optimizer.type == OptimizerType::kAdagrad) {
    for (size_t j = 0; j < dim; j++) {
      state[j] += gradient[j] * gradient[j];
      row[j] -=
          stepSize * (gradient[j] / (std::sqrt(state[j] + optimizer.initialAccumulator) + optimizer.eps));
    }
  } else if (optimizer.type == OptimizerType::kAdam) {
    for (size_t j = 0; j < dim; j++) {
      const float mean = state[j] += optimizer.meanRate * (gradient[j] - state[j]);
      const float square = state[dim + j] +=
          optimizer.squareRate * (gradient[j] * gradient[j] - state[dim + j]);
      row[j] -= stepSize * (mean / (std::sqrt(square) + optimizer.eps));
    }
  } else {
    if (optimizer.type == OptimizerType::kRowwiseAdagrad) {
      state[0] += sumOfSquares(gradient, dim) / static_cast<float>(dim);
      stepSize /= std::sqrt(state[0]) + optimizer.eps;
    }
    for (size_t j = 0; j < dim; j++) row[j] -= stepSize * gradient[j];
  }
  const size_t stateFloats = optimizer.stateFloats(dim);
  uint32_t finite = 0;
  for (size_t j = 0; j < stateFloats; j++) finite += std::abs(state[j]) < INFINITY ? 1 : 0;
  return finite == stateFloats;
}

}  // namespace

bool Optimizer::update(size_t dim, const float* gradient, float stepSize, float* row, float* state) const {
  bool finite = false;
  vectorised([&](auto) { finite = step(*this, dim, gradient, stepSize, row, state); });
  return finite;
}

}  // namespace hcomd
