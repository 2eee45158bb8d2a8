#pragma once

#include <array>
#include <cstdint>
#include <string_view>

namespace hcomd {

enum class Reduction : uint8_t { kSum, kProd, kMin, kMax, kAvg, kAdasum };

inline constexpr std::array<std::string_view, 6> kReductionNames = {"sum", "prod", "min",
                                                                    "max", "avg",  "adasum"};

}  // namespace hcomd
