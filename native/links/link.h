#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>

#include "error.h"
#include "links/boot_clock.h"
#include "links/deadline.h"
#include "memory/heap.h"

namespace hcomd {

// Numbers one session between two ranks, and rises each time they meet again.
using Epoch = uint64_t;

// Arrives as `head` followed by `body`. The link drops `bodyOwner` once it no longer reads `body`.
struct OutgoingMessage {
  std::string head;
  std::span<const std::byte> body;
  std::shared_ptr<void> bodyOwner;
};

struct IncomingMessage {
  std::unique_ptr<std::byte[]> data;
  uint64_t size = 0;
};

// What a rank tells a peer of their leases. Only the latest counts, and it overtakes messages.
struct LeaseNote {
  // Asks for a lease, by the sender's clock.
  BootTime askedAt = 0;
  // The peer's ask that is granted under `era`, or zero.
  BootTime granted = 0;
  uint64_t era = 0;
};

// Of a job that starts by a vote: a member's to the leader, the leader's answer, and the member's at its end.
enum class Signal : uint8_t { kReady, kGo, kDone };

// One job's two ordered streams of blocks, to a peer and from it. The receiver pulls: on `shm` it reads the
// sender's memory in place, on `ucx` the bytes land where it said. Blocks are never empty.
//
// Used by one thread. Calls that wait throw CANCELLED or TIMEOUT by the job's deadline, and RANK_UNAVAILABLE
// when the connection closes. Destroying a lane withdraws what is outstanding; the link touches none of
// its blocks or landings afterwards.
class Lane {
 public:
  // At most this many blocks are offered and not settled, and as many expected and not released.
  static constexpr size_t kWindow = 64;

  virtual ~Lane() = default;

  // `block` lies in this rank's heap or a segment and stays unchanged until settled. Waits only while the
  // window is full.
  virtual void offer(std::span<const std::byte> block) = 0;
  // Waits until all but the newest `outstanding` offers may be changed. That may need the peer to have
  // released them, and does not prove that it has.
  virtual void settle(size_t outstanding) = 0;

  // Announces the peer's next block, which has exactly this size. Expect ahead to keep a network busy.
  virtual void expect(std::span<std::byte> landing) = 0;
  // Waits for the oldest expected block not yet taken: either its landing, or the peer's own bytes with
  // the landing untouched. Throws MISMATCH if the peer offered another size.
  virtual std::span<const std::byte> take() = 0;
  // Ends the use of the oldest taken block. Throws if the peer withdrew it meanwhile, as what was read
  // may then be anything.
  virtual void release() = 0;
};

// The way to one peer for one epoch. Once closed it stays closed. Thread-safe.
class Connection {
 public:
  Connection(Rank peer, Epoch epoch) : peer_(peer), epoch_(epoch) {}
  virtual ~Connection() = default;

  Rank peer() const { return peer_; }
  Epoch epoch() const { return epoch_; }
  bool closed() const { return closed_; }

  // Never waits. Messages arrive whole and in order, or not at all once either end has closed. A message
  // sent before the peer has connected its end of this epoch may be dropped.
  virtual void send(OutgoingMessage message) = 0;
  // Of the messages that `send` has taken and the link still holds.
  virtual uint64_t unsentBytes() const { return 0; }

  // Never waits. From one thread.
  virtual void postLeaseNote(const LeaseNote& note) = 0;
  // The latest that the peer has posted on this connection, if it can be read now.
  virtual std::optional<LeaseNote> peerLeaseNote() const = 0;

  // Both ends give the same `job`, a number below 2^53 that no other job of theirs has. A connection has one
  // lane at a time: the engine slots see that both ends are done with one before the next opens.
  virtual std::unique_ptr<Lane> openLane(uint64_t job, const Deadline& deadline) = 0;

  // Only where memory is shared. A signal leaves the lane alone, and stands until the next of its kind.
  virtual void signal(Signal /*signal*/, uint64_t /*job*/, uint64_t /*value*/) {}
  // Its value, if it came before `end`. Throws as a lane does.
  virtual std::optional<uint64_t> awaitSignal(Signal /*signal*/, uint64_t /*job*/,
                                              const Deadline& /*deadline*/, Clock::time_point /*end*/) {
    return std::nullopt;
  }
  // Makes a job that waits for the peer look at its deadline now, and not at its next poll.
  virtual void wakeJob() {}

  // The peer's heap, if this link maps it and what it holds can be trusted: the peer's process lives and
  // the grant holds. Otherwise empty. Ask again after reading, before using what was read.
  virtual std::span<const std::byte> grantedHeap() const { return {}; }
  virtual void renewGrant(Clock::duration /*length*/) {}
  // The kernel says that the peer's process ended with this connection open. A network cannot tell.
  virtual bool peerDied() const { return false; }
  // On a network, a count that rises while anything arrives, even a part of a long message.
  virtual uint64_t arrivals() const { return 0; }
  // Whether `Lane::take` gives the peer's own bytes.
  virtual bool sharesMemory() const { return false; }

  // Never waits, and may be repeated.
  virtual void close() { closed_ = true; }

 private:
  const Rank peer_;
  const Epoch epoch_;
  std::atomic<bool> closed_ = false;
};

// What a link needs from its rank. The callbacks run on the link's thread and must not wait.
struct LinkHost {
  Rank rank = 0;
  Rank worldSize = 0;
  std::shared_ptr<Heap> heap;
  // A peer that announces a longer message has broken the connection.
  uint64_t maxMessageBytes = 0;
  std::function<void(Rank peer, Epoch epoch, IncomingMessage message)> onMessage;
  // The link itself found the connection broken, and has closed it.
  std::function<void(Rank peer, Epoch epoch, const std::string& reason)> onBroken;
  // The numeric IP address at which other servers reach this rank. A network link uses only its interface.
  std::string hostAddress = "127.0.0.1";
};

// One kind of transport, serving all the peers that are reached by it. It outlives its connections' lanes.
class Link {
 public:
  virtual ~Link() = default;

  // Peers must run the same version.
  virtual std::string version() const = 0;
  // Printable text by which a peer connects. It travels only on the authenticated control link.
  virtual std::string address() const = 0;
  // For people: the transports and devices that a network link may use.
  virtual std::string transport() const { return {}; }
  // Both ends call this with the same epoch, after closing any earlier connection between them.
  // Does not wait for the peer.
  virtual std::shared_ptr<Connection> connect(Rank peer, Epoch epoch, const std::string& address) = 0;
};

// An optional link module exports a function of this type, with C linkage, under this name.
using CreateLink = Link* (*)(const LinkHost& host);
inline constexpr const char* kCreateLinkSymbol = "hcomdCreateLink";

}  // namespace hcomd
