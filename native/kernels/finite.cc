#include "kernels/finite.h"

#include <algorithm>
#include <cmath>

#include "kernels/unaligned.h"

namespace hcomd {

template <typename Bits>
void NonFiniteCounter::add(std::span<const std::byte> piece, Bits exponentMask) {
  const std::span values(reinterpret_cast<const Bits*>(piece.data()), piece.size() / sizeof(Bits));
  const auto isNonFinite = [exponentMask](Bits value) { return (value & exponentMask) == exponentMask; };
  // Counting vectorises and searching does not, so search only once there is something to find.
  count_ += std::count_if(values.begin(), values.end(), isNonFinite);
  if (count_ > 0 && !firstIndex_) {
    firstIndex_ = seen_ + (std::find_if(values.begin(), values.end(), isNonFinite) - values.begin());
  }
  seen_ += values.size();
}

void NonFiniteCounter::add(Dtype dtype, std::span<const std::byte> piece) {
  if (dtype == Dtype::kFloat16) add<uint16_t>(piece, 0x7c00);
  if (dtype == Dtype::kBfloat16) add<uint16_t>(piece, 0x7f80);
  if (dtype == Dtype::kFloat32) add<uint32_t>(piece, 0x7f800000);
  if (dtype == Dtype::kFloat64) add<uint64_t>(piece, 0x7ff0000000000000);
}

std::optional<size_t> firstNotBelow(std::span<const std::byte> floats, float bound) {
  const size_t count = floats.size() / sizeof(float);
  const auto isBelow = [&](size_t i) { return std::abs(loadAt<float>(floats.data(), i)) < bound; };
  uint32_t below = 0;
  for (size_t i = 0; i < count; i++) below += isBelow(i) ? 1 : 0;
  for (size_t i = 0; below < count; i++) {
    if (!isBelow(i)) return i;
  }
  return std::nullopt;
}

}  // namespace hcomd
