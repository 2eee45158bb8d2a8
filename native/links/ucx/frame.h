#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>

#include "links/link.h"

namespace hcomd::ucx {

// Everything travels as eager active messages, called frames. UCX's rendezvous would save the receiver one
// copy out of the cache, but it cannot be withdrawn without closing the endpoint, and jobs get cancelled.
inline constexpr unsigned kActiveMessageId = 1;
inline constexpr size_t kFrameDataBytes = 256 << 10;
// A message head up to this long shares a frame with the start of its body, which saves a system call.
// With the frame's header it must fit UCX's `max_am_header`, which is under 1 KiB at RoCE's usual MTU.
inline constexpr size_t kFramePrefixBytes = 768;

using Secret = std::array<uint64_t, 2>;

enum class FrameKind : uint32_t {
  kHello,    // Ties an endpoint to a rank and an epoch. Each end sends nothing else until it has had one.
  kMessage,  // A piece of a message.
  kBlock,    // A piece of one of a job's blocks.
  kGrant,    // The sender has landings for the first `total` bytes of the job's blocks.
  kLease,    // A LeaseNote.
};

struct FrameHeader {
  Secret secret{};  // The receiving link's.
  Epoch epoch = 0;
  Rank source = 0;
  FrameKind kind = FrameKind::kHello;
  uint64_t job = 0;
  uint64_t total = 0;   // The size of the whole message or block,
  uint64_t offset = 0;  // and where in it this frame's bytes go.
};

// A view of a frame, whose bytes are `prefix` followed by `data`. Only messages and lease notes
// have a prefix.
struct Frame {
  FrameHeader header;
  std::span<const std::byte> prefix;
  std::span<const std::byte> data;
};

}  // namespace hcomd::ucx
