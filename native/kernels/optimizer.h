#pragma once

#include <array>
#include <cstdint>
#include <string_view>

namespace hcomd {

enum class OptimizerType : uint8_t { kNone, kSgd, kAdagrad, kRowwiseAdagrad, kAdam };
inline constexpr std::array<std::string_view, 5> kOptimizerNames = {"none", "sgd", "adagrad",
                                                                    "rowwise-adagrad", "adam"};

// A row's state starts as zeros: Adagrad's leaves the initial accumulator out, and Adam's is m and then v.
struct Optimizer {
  OptimizerType type = OptimizerType::kNone;
  float eps = 0;
  float initialAccumulator = 0;
  // 1 - beta1 and 1 - beta2, worked out as doubles.
  float meanRate = 0;
  float squareRate = 0;

  size_t stateFloats(size_t dim) const {
    const std::array<size_t, 5> floats = {0, 0, dim, 1, 2 * dim};
    return floats[static_cast<size_t>(type)];
  }

  // `stepSize` is the learning rate, with Adam's bias correction in it. Gives false if the state is no longer
  // finite.
  bool update(size_t dim, const float* gradient, float stepSize, float* row, float* state) const;
};

}  // namespace hcomd
