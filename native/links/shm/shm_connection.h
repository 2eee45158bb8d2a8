#pragma once

#include <deque>
#include <mutex>
#include <vector>

#include "links/link.h"
#include "links/shm/board.h"
#include "links/shm/peer_segments.h"

namespace hcomd::shm {

class ShmConnection : public Connection, public std::enable_shared_from_this<ShmConnection> {
 public:
  ShmConnection(LinkHost host, std::shared_ptr<SharedFile> ownBoard, Rank peer, Epoch epoch,
                const std::string& address);

  void send(OutgoingMessage message) override;
  uint64_t unsentBytes() const override { return unsentBytes_; }
  void postLeaseNote(const LeaseNote& note) override;
  std::optional<LeaseNote> peerLeaseNote() const override;
  std::unique_ptr<Lane> openLane(uint64_t job, const Deadline& deadline) override;
  void signal(Signal signal, uint64_t job, uint64_t value) override;
  std::optional<uint64_t> awaitSignal(Signal signal, uint64_t job, const Deadline& deadline,
                                      Clock::time_point end) override;
  void wakeJob() override { ownBoard_.laneBell.ring(); }
  std::span<const std::byte> grantedHeap() const override;
  void renewGrant(Clock::duration length) override;
  bool peerDied() const override;
  bool sharesMemory() const override { return true; }
  void close() override;

  // Moves what it can in both directions, and says whether anything moved. Link thread only.
  bool pump();
  // Says whether it must be called again soon.
  bool sweepSegments() { return peerSegments_.sweep(); }

 private:
  friend class ShmLane;

  struct PeerFiles {
    std::string boardPath;
    std::string heapPath;
    uint64_t nonce = 0;
  };
  static PeerFiles parse(const std::string& address);
  ShmConnection(LinkHost host, std::shared_ptr<SharedFile> ownBoard, Rank peer, Epoch epoch,
                const PeerFiles& address);

  // Call after reading the peer's outbox or heap: whether what was read belongs to this connection.
  bool peerIsCurrent() const;
  // A job's wait for the peer to post something; false at `end`. Throws by the deadline, or when the
  // connection closes.
  template <typename Condition>
  bool waitUntil(const Deadline& deadline, const Condition& holds,
                 Clock::time_point end = Clock::time_point::max()) {
    Bell& bell = ownBoard_.laneBell;
    while (true) {
      const uint32_t rings = bell.rings();
      if (holds()) return true;
      if (closed()) throw unavailable(peer());
      deadline.check(peer());
      const Clock::duration left = end - Clock::now();
      if (left.count() <= 0) return false;
      bell.await(rings, std::min(left, deadline.longestSleep()));
    }
  }
  void fail(const std::string& reason);
  bool pumpOut();
  bool pumpIn();
  bool readInto(std::span<std::byte> target, uint64_t written);

  const LinkHost host_;
  const std::shared_ptr<SharedFile> ownBoardFile_;
  const SharedFile peerBoardFile_;
  const SharedFile peerHeap_;
  Board& ownBoard_;
  Board& peerBoard_;
  Outbox& outbox_;
  const Outbox& inbox_;
  PeerSegments peerSegments_;
  std::atomic<Clock::time_point> grantEnd_{};

  // Held for every write to `outbox_`, which the next connection to this peer takes over after close().
  std::mutex outboxMutex_;
  std::deque<OutgoingMessage> unsent_;
  std::atomic<uint64_t> unsentBytes_ = 0;
  uint64_t frontSentBytes_ = 0;

  uint64_t consumed_ = 0;
  // Until `incoming_` has its data, the length prefix is being read into its size.
  IncomingMessage incoming_;
  uint64_t filledBytes_ = 0;
};

}  // namespace hcomd::shm
