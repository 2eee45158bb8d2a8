#include "links/shm/shm_connection.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "links/shm/shm_lane.h"

namespace hcomd::shm {
namespace {

// Up to this size the sender copies a message itself, which is quicker than waking the link's thread.
constexpr size_t kInlineSendBytes = 512 << 10;

Board& boardIn(const SharedFile& file) { return *reinterpret_cast<Board*>(file.bytes().data()); }

}  // namespace

ShmConnection::PeerFiles ShmConnection::parse(const std::string& address) {
  PeerFiles parsed;
  std::istringstream(address) >> parsed.boardPath >> parsed.heapPath >> parsed.nonce;
  return parsed;
}

ShmConnection::ShmConnection(LinkHost host, std::shared_ptr<SharedFile> ownBoard, Rank peer, Epoch epoch,
                             const std::string& address)
    : ShmConnection(std::move(host), std::move(ownBoard), peer, epoch, parse(address)) {}

ShmConnection::ShmConnection(LinkHost host, std::shared_ptr<SharedFile> ownBoard, Rank peer, Epoch epoch,
                             const PeerFiles& address)
    : Connection(peer, epoch),
      host_(std::move(host)),
      ownBoardFile_(std::move(ownBoard)),
      peerBoardFile_(address.boardPath, kBellPageBytes),
      peerHeap_(address.heapPath),
      ownBoard_(boardIn(*ownBoardFile_)),
      peerBoard_(boardIn(peerBoardFile_)),
      outbox_(ownBoard_.outboxFor(peer)),
      inbox_(peerBoard_.outboxFor(host_.rank)),
      peerSegments_(address.heapPath, ownBoard_.messageBell) {
  if (peerBoardFile_.bytes().size() != Board::bytesFor(host_.worldSize) ||
      peerBoard_.nonce != address.nonce) {
    throw Error(code::kInternal, text(address.boardPath, " is not rank ", peer, "'s memory"));
  }
  outbox_.written = 0;
  outbox_.consumed = 0;
  outbox_.lease.askedAt = outbox_.lease.granted = 0;
  outbox_.lane.job = kNoJob;
  for (SignalPost& post : outbox_.signals) post.job = kNoJob;
  outbox_.epoch = epoch;
  peerBoard_.messageBell.ring();
}

void ShmConnection::close() {
  const std::lock_guard lock(outboxMutex_);
  if (closed()) return;
  Connection::close();
  outbox_.epoch = 0;
  unsent_.clear();
  unsentBytes_ = 0;
  ownBoard_.laneBell.ring();
  ownBoard_.messageBell.ring();
}

void ShmConnection::fail(const std::string& reason) {
  close();
  host_.onBroken(peer(), epoch(), reason);
}

bool ShmConnection::peerIsCurrent() const {
  std::atomic_thread_fence(std::memory_order_acquire);
  return inbox_.epoch == epoch();
}

std::span<const std::byte> ShmConnection::grantedHeap() const {
  const bool holds = peerIsCurrent() && !closed() && (peerBoard_.life & FUTEX_OWNER_DIED) == 0 &&
                     Clock::now() < grantEnd_.load();
  return holds ? peerHeap_.bytes() : std::span<std::byte>();
}

void ShmConnection::renewGrant(Clock::duration length) { grantEnd_ = Clock::now() + length; }

bool ShmConnection::peerDied() const { return (peerBoard_.life & FUTEX_OWNER_DIED) != 0 && peerIsCurrent(); }

void ShmConnection::postLeaseNote(const LeaseNote& note) {
  const std::lock_guard lock(outboxMutex_);
  if (closed()) return;
  LeasePost& post = outbox_.lease;
  post.sequence++;
  post.askedAt = note.askedAt;
  post.granted = note.granted;
  post.era = note.era;
  post.sequence++;
}

std::optional<LeaseNote> ShmConnection::peerLeaseNote() const {
  if (closed() || !peerIsCurrent()) return std::nullopt;
  const LeasePost& post = inbox_.lease;
  const uint64_t sequence = post.sequence;
  const LeaseNote note{post.askedAt, post.granted, post.era};
  const bool whole = sequence % 2 == 0 && post.sequence == sequence && peerIsCurrent();
  return whole ? std::optional(note) : std::nullopt;
}

std::unique_ptr<Lane> ShmConnection::openLane(uint64_t job, const Deadline& deadline) {
  return std::make_unique<ShmLane>(shared_from_this(), job, deadline);
}

void ShmConnection::signal(Signal signal, uint64_t job, uint64_t value) {
  const std::lock_guard lock(outboxMutex_);
  if (closed()) return;
  SignalPost& post = outbox_.signals[static_cast<size_t>(signal)];
  post.value = value;
  post.job = job;
  peerBoard_.laneBell.ring();
}

std::optional<uint64_t> ShmConnection::awaitSignal(Signal signal, uint64_t job, const Deadline& deadline,
                                                   Clock::time_point end) {
  const SignalPost& post = inbox_.signals[static_cast<size_t>(signal)];
  if (!waitUntil(
          deadline, [&] { return post.job == job && peerIsCurrent(); }, end))
    return std::nullopt;
  return post.value.load();
}

void ShmConnection::send(OutgoingMessage message) {
  const uint64_t length = message.head.size() + message.body.size();
  message.head.insert(0, reinterpret_cast<const char*>(&length), sizeof length);
  const std::lock_guard lock(outboxMutex_);
  if (closed()) return;
  unsentBytes_ += message.head.size() + message.body.size();
  unsent_.push_back(std::move(message));
  if (unsent_.size() == 1 && length <= kInlineSendBytes) pumpOut();
  if (!unsent_.empty()) ownBoard_.messageBell.ring();
}

bool ShmConnection::pump() {
  const bool received = pumpIn();
  const std::lock_guard lock(outboxMutex_);
  if (closed()) return false;
  if (received) {
    const uint64_t released = outbox_.consumed.exchange(consumed_);
    // The peer waits for room only if it has filled its ring.
    if (inbox_.written - released >= kRingBytes) peerBoard_.messageBell.ring();
  }
  return pumpOut() || received;
}

bool ShmConnection::pumpOut() {
  if (unsent_.empty() || !peerIsCurrent()) return false;
  const uint64_t before = outbox_.written;
  const uint64_t end = inbox_.consumed + kRingBytes;
  if (!peerIsCurrent()) return false;

  uint64_t written = before;
  while (!unsent_.empty() && written < end) {
    const OutgoingMessage& message = unsent_.front();
    const auto head = std::as_bytes(std::span(message.head));
    const auto rest = frontSentBytes_ < head.size() ? head.subspan(frontSentBytes_)
                                                    : message.body.subspan(frontSentBytes_ - head.size());
    const uint64_t position = written % kRingBytes;
    const auto bytes = std::min<uint64_t>({rest.size(), end - written, kRingBytes - position});
    std::memcpy(&outbox_.ring[position], rest.data(), bytes);
    written += bytes;
    frontSentBytes_ += bytes;
    if (frontSentBytes_ == head.size() + message.body.size()) {
      unsentBytes_ -= frontSentBytes_;
      unsent_.pop_front();
      frontSentBytes_ = 0;
    }
  }
  if (written == before) return false;
  outbox_.written = written;
  peerBoard_.messageBell.ring();
  return true;
}

// Goes on filling `target` from the peer's ring, and says whether it is now full.
bool ShmConnection::readInto(std::span<std::byte> target, uint64_t written) {
  while (filledBytes_ < target.size() && consumed_ < written) {
    const uint64_t position = consumed_ % kRingBytes;
    const auto bytes =
        std::min<uint64_t>({target.size() - filledBytes_, written - consumed_, kRingBytes - position});
    std::memcpy(&target[filledBytes_], &inbox_.ring[position], bytes);
    consumed_ += bytes;
    filledBytes_ += bytes;
  }
  if (filledBytes_ < target.size() || !peerIsCurrent()) return false;
  filledBytes_ = 0;
  return true;
}

bool ShmConnection::pumpIn() {
  if (closed() || !peerIsCurrent()) return false;
  const uint64_t written = inbox_.written;
  if (written == consumed_ || !peerIsCurrent()) return false;
  if (written - consumed_ > kRingBytes) {
    fail("it wrote past its ring");
    return true;
  }
  while (true) {
    if (!incoming_.data) {
      if (!readInto(std::as_writable_bytes(std::span(&incoming_.size, 1)), written)) break;
      if (incoming_.size > host_.maxMessageBytes) {
        fail(text("it announced a message of ", incoming_.size, " bytes"));
        break;
      }
      incoming_.data = std::make_unique_for_overwrite<std::byte[]>(incoming_.size);
    }
    if (!readInto({incoming_.data.get(), incoming_.size}, written)) break;
    host_.onMessage(peer(), epoch(), std::exchange(incoming_, {}));
  }
  return true;
}

}  // namespace hcomd::shm
