#include "tables/request_arrays.h"

#include <algorithm>
#include <utility>

#include "kernels/unaligned.h"

namespace hcomd {
namespace {

template <typename Integer>
std::vector<uint32_t> narrow(std::string_view name, std::span<const std::byte> values) {
  std::vector<uint32_t> offsets(values.size() / sizeof(Integer));
  for (size_t i = 0; i < offsets.size(); i++) {
    const auto value = loadAt<Integer>(values.data(), i);
    if (!std::in_range<uint32_t>(value)) {
      throw Error(code::kInvalidRequest,
                  text(name, "[", i, "] is ", value, ", which is not a position in this request"));
    }
    offsets[i] = static_cast<uint32_t>(value);
  }
  return offsets;
}

bool continuesCharacter(std::byte byte) { return (byte & std::byte{0xc0}) == std::byte{0x80}; }

}  // namespace

std::vector<int64_t> widenInt32(std::span<const std::byte> values) {
  std::vector<int64_t> wide(values.size() / sizeof(int32_t));
  for (size_t i = 0; i < wide.size(); i++) wide[i] = loadAt<int32_t>(values.data(), i);
  return wide;
}

std::vector<uint32_t> narrowOffsets(std::string_view name, Dtype dtype, std::span<const std::byte> values) {
  if (dtype == Dtype::kInt32) return narrow<int32_t>(name, values);
  if (dtype == Dtype::kUint32) return narrow<uint32_t>(name, values);
  return dtype == Dtype::kInt64 ? narrow<int64_t>(name, values) : narrow<uint64_t>(name, values);
}

std::vector<std::byte> packStringKeys(std::span<const uint32_t> offsets, std::span<const std::byte> keyBytes,
                                      size_t mostKeyBytes) {
  if (offsets.empty() || offsets.front() != 0 || offsets.back() != keyBytes.size()) {
    throw Error(code::kInvalidRequest, text("keyOffsets must start at 0 and end at ", keyBytes.size(),
                                            ", the length of keyBytes: one entry more than there are keys"));
  }
  for (size_t i = 1; i < offsets.size(); i++) {
    const size_t end = offsets[i];
    if (end < offsets[i - 1] || end > keyBytes.size()) {
      throw Error(code::kInvalidRequest, text("keyOffsets[", i, "] is ", end, "; it must be from ",
                                              offsets[i - 1], " to ", keyBytes.size()));
    }
    if (end < keyBytes.size() && continuesCharacter(keyBytes[end])) {
      throw Error(code::kInvalidRequest, text("keyOffsets[", i, "] is ", end,
                                              ", in the middle of a UTF-8 character; offsets count bytes"));
    }
    if (end - offsets[i - 1] > mostKeyBytes) {
      throw Error(code::kTooLarge, text("key ", i - 1, " has ", end - offsets[i - 1],
                                        " bytes, past the limit of ", mostKeyBytes, " (stringKeyBytes)"));
    }
  }
  const auto ends = std::as_bytes(offsets.subspan(1));
  std::vector<std::byte> packed(ends.size() + keyBytes.size());
  std::ranges::copy(keyBytes, std::ranges::copy(ends, packed.begin()).out);
  return packed;
}

}  // namespace hcomd
