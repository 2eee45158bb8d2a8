#pragma once

#include <deque>
#include <map>

#include "links/shm/shm_connection.h"

namespace hcomd::shm {

// Offers are places in the sender's heap or segments, so a block is never copied.
class ShmLane : public Lane {
 public:
  ShmLane(std::shared_ptr<ShmConnection> connection, uint64_t job, const Deadline& deadline);
  ~ShmLane() override;

  void offer(std::span<const std::byte> block) override;
  void settle(size_t outstanding) override;
  void expect(std::span<std::byte> landing) override;
  std::span<const std::byte> take() override;
  void release() override;

 private:
  template <typename Change>
  bool tryPost(const Change& change);
  template <typename Change>
  void post(const Change& change);
  uint64_t awaitPeerCount(const std::atomic<uint64_t>& count, uint64_t least);
  void requireStillOffered() const;
  std::span<std::byte> bytesOf(FileIdentity segment);

  const std::shared_ptr<ShmConnection> connection_;
  const uint64_t job_;
  const Deadline& deadline_;
  LanePost& ours_;
  const LanePost& theirs_;
  std::deque<uint64_t> expectedBytes_;
  // The peer's that this job has read, by inode.
  std::map<uint64_t, std::shared_ptr<SharedFile>> segments_;
  uint64_t offered_ = 0;
  uint64_t settled_ = 0;
  uint64_t taken_ = 0;
};

}  // namespace hcomd::shm
