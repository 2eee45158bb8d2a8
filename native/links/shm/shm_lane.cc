#include "links/shm/shm_lane.h"

namespace hcomd::shm {

template <typename Change>
bool ShmLane::tryPost(const Change& change) {
  const std::lock_guard lock(connection_->outboxMutex_);
  if (connection_->closed()) return false;
  change();
  connection_->peerBoard_.laneBell.ring();
  return true;
}

template <typename Change>
void ShmLane::post(const Change& change) {
  if (!tryPost(change)) throw unavailable(connection_->peer());
}

ShmLane::ShmLane(std::shared_ptr<ShmConnection> connection, uint64_t job, const Deadline& deadline)
    : connection_(std::move(connection)),
      job_(job),
      deadline_(deadline),
      ours_(connection_->outbox_.lane),
      theirs_(connection_->inbox_.lane) {
  post([&] {
    ours_.job = kNoJob;
    ours_.offered = 0;
    ours_.released = 0;
    ours_.job = job_;
  });
}

// What is posted stays after a clean end, as the peer may not have seen the last release yet.
ShmLane::~ShmLane() {
  if (settled_ < offered_) tryPost([&] { ours_.job = job_ | kWithdrawn; });
}

uint64_t ShmLane::awaitPeerCount(const std::atomic<uint64_t>& count, uint64_t least) {
  const auto isThisJob = [&] { return connection_->peerIsCurrent() && (theirs_.job & ~kWithdrawn) == job_; };
  uint64_t reached = 0;
  connection_->waitUntil(deadline_, [&] {
    if (!isThisJob()) return false;
    reached = count;
    return reached >= least && isThisJob();
  });
  return reached;
}

void ShmLane::requireStillOffered() const {
  if (!connection_->peerIsCurrent() || connection_->closed()) throw unavailable(connection_->peer());
  if (theirs_.job != job_)
    throw Error(code::kCancelled, text("rank ", connection_->peer(), " gave up the job"));
}

void ShmLane::offer(std::span<const std::byte> block) {
  const auto place = connection_->host_.heap->find(block);
  if (!place) throw Error(code::kInternal, "offered a block outside the heap and its segments");
  settle(kWindow - 1);
  post([&] {
    Offer& slot = ours_.offers[offered_ % kWindow];
    slot.descriptor.store(place->segment.descriptor, std::memory_order_relaxed);
    slot.inode.store(place->segment.inode, std::memory_order_relaxed);
    slot.address.store(place->offset, std::memory_order_relaxed);
    slot.bytes.store(block.size(), std::memory_order_relaxed);
    ours_.offered = ++offered_;
  });
}

void ShmLane::settle(size_t outstanding) {
  if (offered_ - settled_ > outstanding) settled_ = awaitPeerCount(theirs_.released, offered_ - outstanding);
}

void ShmLane::expect(std::span<std::byte> landing) { expectedBytes_.push_back(landing.size()); }

std::span<const std::byte> ShmLane::take() {
  if (expectedBytes_.empty()) throw Error(code::kInternal, "took a block that was not expected");
  awaitPeerCount(theirs_.offered, taken_ + 1);
  const Offer& slot = theirs_.offers[taken_++ % kWindow];
  const FileIdentity segment = {slot.descriptor, slot.inode};
  const Address address = slot.address;
  const uint64_t bytes = slot.bytes;
  requireStillOffered();

  const auto file = segment.inode == 0 ? connection_->peerHeap_.bytes() : bytesOf(segment);
  if (bytes != expectedBytes_.front() || !fits(address, bytes, file.size())) {
    throw Error(code::kMismatch,
                text("rank ", connection_->peer(), " offered ", bytes, " bytes where ",
                     expectedBytes_.front(), " were expected"),
                {connection_->peer()});
  }
  expectedBytes_.pop_front();
  return file.subspan(address, bytes);
}

std::span<std::byte> ShmLane::bytesOf(FileIdentity segment) {
  auto& held = segments_[segment.inode];
  if (!held) held = connection_->peerSegments_.map(segment);
  if (held) return held->bytes();
  // A rank keeps what it has on offer, so this one has withdrawn it or died.
  requireStillOffered();
  throw unavailable(connection_->peer());
}

void ShmLane::release() {
  requireStillOffered();
  post([&] { ours_.released++; });
}

}  // namespace hcomd::shm
