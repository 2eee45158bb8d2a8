#pragma once

#include <span>
#include <string_view>
#include <vector>

#include "kernels/dtype.h"

// From the integer tensors that clients send, at any alignment, to the forms that tables use.
namespace hcomd {

std::vector<int64_t> widenInt32(std::span<const std::byte> values);

// From 32- or 64-bit integers. `name` is for the message about one that is negative or too large.
std::vector<uint32_t> narrowOffsets(std::string_view name, Dtype dtype, std::span<const std::byte> values);

// Gives the layout of `Keys`. The text as a whole is UTF-8; this checks that each key is too.
std::vector<std::byte> packStringKeys(std::span<const uint32_t> offsets, std::span<const std::byte> keyBytes,
                                      size_t mostKeyBytes);

}  // namespace hcomd
