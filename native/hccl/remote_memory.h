#pragma once

#include <algorithm>
#include <span>
#include <vector>

#include "hccl/pipeline.h"
#include "memory/heap.h"

// What the two ways to reach a peer's host memory from the device have in common.
namespace hcomd::hccl {

enum class Direction : uint8_t { kRead, kWrite };

// Bytes in a peer's heap, and their place in this device's landing pool.
struct RemoteItem {
  Address remote;
  uint64_t landingOffset;
  uint64_t bytes;
};

// What a rank registers: the first arenas of its heap, and the pool.
struct LocalMemory {
  std::vector<std::span<std::byte>> arenas;
  Memory landing;
  // Held for as long as the arenas are registered.
  std::shared_ptr<void> keptPages;
};

// A peer's registered arenas, at the addresses by which this device reaches them.
struct RemoteArenas {
  std::vector<uint64_t> addresses;
  uint64_t arenaBytes = 0;

  // Calls `visit(remoteAddress, localAddress, bytes)` for the items, cut so that none leaves an arena.
  template <typename Visit>
  void resolve(std::span<const RemoteItem> items, const Memory& landing, const Visit& visit) const {
    for (const RemoteItem& item : items) {
      if (!fits(item.remote, item.bytes, addresses.size() * arenaBytes)) {
        throw Error(code::kOutOfRange, "the bytes lie outside what the peer has registered");
      }
      const Memory local = landing.part(item.landingOffset, item.bytes);
      for (uint64_t done = 0; done < item.bytes;) {
        const uint64_t within = (item.remote + done) % arenaBytes;
        const uint64_t bytes = std::min(item.bytes - done, arenaBytes - within);
        visit(addresses[(item.remote + done) / arenaBytes] + within, local.address + done, bytes);
        done += bytes;
      }
    }
  }
};

}  // namespace hcomd::hccl
