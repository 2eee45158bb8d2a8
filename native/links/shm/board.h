#pragma once

#include <array>
#include <atomic>

#include "links/link.h"
#include "links/shm/bell.h"

// The memory in which a rank posts what its same-server peers need to know. It starts as zeros. Only its
// rank writes it, apart from the bells, so a peer that is killed or wakes late cannot damage it.
namespace hcomd::shm {

// The largest page size in use, so that peers can map the bells alone as writable.
inline constexpr size_t kBellPageBytes = 64 << 10;
inline constexpr size_t kRingBytes = 1 << 20;

struct Offer {
  // The segment's FileIdentity, or zeros for the heap.
  std::atomic<uint64_t> descriptor;
  std::atomic<uint64_t> inode;
  std::atomic<Address> address;
  std::atomic<uint64_t> bytes;
};

struct LanePost {
  // The job's number, plus kWithdrawn once its offers are void.
  std::atomic<uint64_t> job;
  std::atomic<uint64_t> offered;
  // How many of the peer's offers this rank is done with.
  std::atomic<uint64_t> released;
  std::array<Offer, Lane::kWindow> offers;
};

struct SignalPost {
  // Written last.
  std::atomic<uint64_t> job;
  std::atomic<uint64_t> value;
};

struct LeasePost {
  // Odd while the rest is written.
  std::atomic<uint64_t> sequence;
  std::atomic<BootTime> askedAt;
  std::atomic<BootTime> granted;
  std::atomic<uint64_t> era;
};

inline constexpr uint64_t kWithdrawn = 1ULL << 63;
inline constexpr uint64_t kNoJob = 1ULL << 62;

// What a rank posts for one peer. The peer believes the rest only while `epoch` is that of its connection.
struct alignas(64) Outbox {
  std::atomic<Epoch> epoch;
  // Running totals: bytes put in `ring`, and bytes taken from the peer's ring.
  std::atomic<uint64_t> written;
  std::atomic<uint64_t> consumed;
  LeasePost lease;
  // By Signal.
  std::array<SignalPost, 3> signals;
  alignas(64) LanePost lane;
  // A stream of messages, each after its length as a uint64.
  alignas(64) std::array<std::byte, kRingBytes> ring;
};

struct Board {
  Bell messageBell;
  Bell laneBell;
  // Tells this board from whatever else a recycled process id leads to.
  alignas(kBellPageBytes) uint64_t nonce;
  // A robust futex: the kernel sets FUTEX_OWNER_DIED in it when the rank's process ends.
  std::atomic<uint32_t> life;

  static size_t bytesFor(Rank worldSize) { return sizeof(Board) + worldSize * sizeof(Outbox); }
  Outbox& outboxFor(Rank peer) { return reinterpret_cast<Outbox*>(this + 1)[peer]; }
};

}  // namespace hcomd::shm
