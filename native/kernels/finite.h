#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>

#include "kernels/dtype.h"

namespace hcomd {

// Counts the NaNs and infinities of a vector that is shown to it piece by piece. Integers have none.
class NonFiniteCounter {
 public:
  void add(Dtype dtype, std::span<const std::byte> piece);

  uint64_t count() const { return count_; }
  std::optional<uint64_t> firstIndex() const { return firstIndex_; }

 private:
  template <typename Bits>
  void add(std::span<const std::byte> piece, Bits exponentMask);

  uint64_t seen_ = 0;
  uint64_t count_ = 0;
  std::optional<uint64_t> firstIndex_;
};

// The position of the first float32, at any alignment, that is NaN or whose magnitude is `bound` or more.
std::optional<size_t> firstNotBelow(std::span<const std::byte> floats, float bound);

}  // namespace hcomd
