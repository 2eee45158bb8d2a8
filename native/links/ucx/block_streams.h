#pragma once

#include <deque>
#include <optional>
#include <vector>

#include "links/ucx/frame.h"

namespace hcomd::ucx {

// One job's blocks to a peer and from it, as frames. Makes no UCX call and never waits.
//
// A sender may run `kAheadBytes` beyond the landings it has been told of, and the receiver keeps such early
// bytes aside. So a small job costs no round trip, and a slow receiver's memory is bounded.
class BlockStreams {
 public:
  static constexpr uint64_t kAheadBytes = 1 << 20;

  explicit BlockStreams(uint64_t job) : job_(job) {}
  uint64_t job() const { return job_; }

  void offer(std::span<const std::byte> block) { offers_.push_back(block); }
  size_t unsentOffers() const { return offers_.size(); }
  // The frame to send next, which counts as sent.
  std::optional<Frame> nextFrame();

  void expect(std::span<std::byte> landing);
  // The oldest landing not yet taken, once it is full. Throws MISMATCH.
  std::optional<std::span<const std::byte>> take(Rank peer);
  // Throws if the peer has broken the protocol.
  void receive(const Frame& frame);

 private:
  struct Piece {
    uint64_t blockBytes;
    std::vector<std::byte> bytes;
  };

  bool awaitsBytes() const { return fullLandings_ < landings_.size(); }
  void land(uint64_t blockBytes, std::span<const std::byte> bytes);

  const uint64_t job_;

  std::deque<std::span<const std::byte>> offers_;
  uint64_t offerOffset_ = 0;
  uint64_t sentBytes_ = 0;
  uint64_t grantedByPeerBytes_ = 0;

  std::deque<std::span<std::byte>> landings_;
  size_t fullLandings_ = 0;
  uint64_t landingOffset_ = 0;
  std::deque<Piece> early_;
  uint64_t expectedBytes_ = 0;
  uint64_t grantedBytes_ = 0;
  uint64_t receivedBytes_ = 0;
  uint64_t arrivingBlockBytes_ = 0;
  uint64_t arrivingOffset_ = 0;
  // The size of a block that did not fit its landing. Nothing lands after it.
  std::optional<uint64_t> misfitBytes_;
};

}  // namespace hcomd::ucx
