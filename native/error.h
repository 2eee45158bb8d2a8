#pragma once

#include <cstdint>
#include <sstream>
#include <stdexcept>
#include <string>
#include <utility>
#include <vector>

namespace hcomd {

using Rank = uint32_t;

// The codes of src/contract/errors.ts that native code raises.
namespace code {
inline constexpr const char* kInvalidRequest = "INVALID_REQUEST";
inline constexpr const char* kOutOfRange = "OUT_OF_RANGE";
inline constexpr const char* kNotFound = "NOT_FOUND";
inline constexpr const char* kConflict = "CONFLICT";
inline constexpr const char* kMismatch = "MISMATCH";
inline constexpr const char* kCancelled = "CANCELLED";
inline constexpr const char* kTooLarge = "TOO_LARGE";
inline constexpr const char* kUnsupported = "UNSUPPORTED";
inline constexpr const char* kBusy = "BUSY";
inline constexpr const char* kInternal = "INTERNAL";
inline constexpr const char* kEngineError = "ENGINE_ERROR";
inline constexpr const char* kRankUnavailable = "RANK_UNAVAILABLE";
inline constexpr const char* kTimeout = "TIMEOUT";
inline constexpr const char* kOutOfMemory = "OUT_OF_MEMORY";
}  // namespace code

// Reaches JavaScript as an HcomdError with the same fields.
struct Error : std::runtime_error {
  Error(const char* code, const std::string& detail, std::vector<Rank> ranks = {})
      : std::runtime_error(detail), code(code), ranks(std::move(ranks)) {}

  const char* code;
  std::vector<Rank> ranks;
  int hcclResult = 0;
};

template <typename... Parts>
std::string text(const Parts&... parts) {
  std::ostringstream joined;
  (joined << ... << parts);
  return joined.str();
}

inline Error unavailable(Rank peer) {
  return {
      code::kRankUnavailable, text("the link to rank ", peer, " is down; see /v1/cluster and retry"), {peer}};
}

// Written so that no sum can overflow.
inline bool fits(uint64_t offset, uint64_t length, uint64_t size) {
  return offset <= size && length <= size - offset;
}

}  // namespace hcomd
