#include "links/ucx/connection.h"

#include <cstring>
#include <utility>

namespace hcomd::ucx {

class UcxConnection::UcxLane final : public Lane {
 public:
  UcxLane(std::shared_ptr<UcxConnection> connection, uint64_t job, const Deadline& deadline)
      : connection_(std::move(connection)), worker_(*connection_->worker_), deadline_(deadline) {
    const Worker::Lock lock = worker_.lock();
    if (connection_->closed()) throw unavailable(connection_->peer());
    if (connection_->openJob_ != nullptr) throw Error(code::kInternal, "a connection has one lane at a time");
    std::unique_ptr<BlockStreams>& coming = connection_->comingJob_;
    streams_ = coming && coming->job() == job ? std::move(coming) : std::make_unique<BlockStreams>(job);
    connection_->openJob_ = streams_.get();
  }

  ~UcxLane() override {
    const Worker::Lock lock = worker_.lock();
    connection_->openJob_ = nullptr;
    connection_->endedJob_ = streams_->job();
    worker_.handBack();
  }

  void offer(std::span<const std::byte> block) override {
    Worker::Lock lock = worker_.lock();
    await(lock, [&] { return streams_->unsentOffers() < kWindow; });
    streams_->offer(block);
    connection_->pumpOrWake();
  }

  void settle(size_t outstanding) override {
    Worker::Lock lock = worker_.lock();
    await(lock, [&] { return streams_->unsentOffers() <= outstanding; });
  }

  void expect(std::span<std::byte> landing) override {
    const Worker::Lock lock = worker_.lock();
    streams_->expect(landing);
    connection_->pumpOrWake();
  }

  std::span<const std::byte> take() override {
    Worker::Lock lock = worker_.lock();
    std::optional<std::span<const std::byte>> block;
    await(lock, [&] { return (block = streams_->take(connection_->peer())).has_value(); });
    return *block;
  }

  // A block that has landed is this rank's own copy.
  void release() override {}

 private:
  void await(Worker::Lock& lock, const std::function<bool()>& done) {
    worker_.driveUntil(lock, [&] {
      if (done()) return true;
      if (connection_->closed()) throw unavailable(connection_->peer());
      deadline_.check(connection_->peer());
      return false;
    });
  }

  const std::shared_ptr<UcxConnection> connection_;
  Worker& worker_;
  const Deadline& deadline_;
  std::unique_ptr<BlockStreams> streams_;
};

UcxConnection::UcxConnection(std::shared_ptr<Worker> worker, const LinkHost& host, Rank peer, Epoch epoch,
                             const Secret& peerSecret)
    : Connection(peer, epoch),
      worker_(std::move(worker)),
      host_(host),
      peerSecret_(peerSecret),
      inbox_(host.maxMessageBytes) {}

void UcxConnection::send(OutgoingMessage message) {
  outbox_.push(std::move(message));
  // Sending from this thread saves waking another.
  if (const Worker::Lock lock = worker_->tryLock()) {
    pumpOrWake();
  } else {
    worker_->wake();
  }
}

void UcxConnection::postLeaseNote(const LeaseNote& note) {
  {
    const std::lock_guard lock(notesMutex_);
    unsentNote_ = note;
  }
  worker_->wake();
}

std::optional<LeaseNote> UcxConnection::peerLeaseNote() const {
  const std::lock_guard lock(notesMutex_);
  return peerNote_;
}

void UcxConnection::receiveLeaseNote(const Frame& frame) {
  if (frame.prefix.size() != sizeof(LeaseNote)) return fail("it sent a lease note of the wrong size");
  const std::lock_guard lock(notesMutex_);
  std::memcpy(&peerNote_.emplace(), frame.prefix.data(), sizeof(LeaseNote));
}

bool UcxConnection::sendLeaseNote() {
  std::unique_lock lock(notesMutex_);
  const std::optional<LeaseNote> note = std::exchange(unsentNote_, std::nullopt);
  lock.unlock();
  if (note) transmit({.header = {.kind = FrameKind::kLease}, .prefix = std::as_bytes(std::span(&*note, 1))});
  return note.has_value();
}

std::unique_ptr<Lane> UcxConnection::openLane(uint64_t job, const Deadline& deadline) {
  return std::make_unique<UcxLane>(shared_from_this(), job, deadline);
}

void UcxConnection::close() {
  Connection::close();
  worker_->wake();
}

void UcxConnection::attach(std::unique_ptr<Endpoint> endpoint) {
  endpoint_ = std::move(endpoint);
  transmit({});
}

void UcxConnection::receive(const Frame& frame) {
  if (closed()) return;
  ++arrivals_;
  try {
    switch (frame.header.kind) {
      case FrameKind::kHello:
        greeted_ = true;
        return;
      case FrameKind::kMessage:
        if (auto message = inbox_.receive(frame)) host_.onMessage(peer(), epoch(), std::move(*message));
        return;
      case FrameKind::kBlock:
      case FrameKind::kGrant:
        return receiveForJob(frame);
      case FrameKind::kLease:
        return receiveLeaseNote(frame);
    }
    fail("it sent a frame of an unknown kind");
  } catch (const std::exception& error) {
    fail(error.what());
  }
}

void UcxConnection::receiveForJob(const Frame& frame) {
  const uint64_t job = frame.header.job;
  if (openJob_ != nullptr && openJob_->job() == job) return openJob_->receive(frame);
  if (job == endedJob_) return;
  // Frames come in order, so the peer is done with any job that it began before this one.
  if (!comingJob_ || comingJob_->job() != job) comingJob_ = std::make_unique<BlockStreams>(job);
  comingJob_->receive(frame);
}

bool UcxConnection::pump() {
  bool sent = canSend() && sendLeaseNote();
  sent |= canSend() && outbox_.sendNext([this](Frame frame) { transmit(frame); });
  if (canSend() && openJob_ != nullptr) {
    if (const std::optional<Frame> frame = openJob_->nextFrame()) {
      transmit(*frame);
      sent = true;
    }
  }
  return sent;
}

void UcxConnection::pumpOrWake() {
  pump();
  const bool unfinished = !outbox_.empty() || (openJob_ != nullptr && openJob_->unsentOffers() > 0);
  if (unfinished || !canSend()) worker_->wake();
}

void UcxConnection::checkEndpoint() {
  if (endpoint_ && endpoint_->failure() != UCS_OK) fail(ucs_status_string(endpoint_->failure()));
}

void UcxConnection::transmit(Frame frame) {
  frame.header.secret = peerSecret_;
  frame.header.epoch = epoch();
  frame.header.source = host_.rank;
  endpoint_->send(frame);
}

void UcxConnection::fail(const std::string& reason) {
  if (closed()) return;
  close();
  host_.onBroken(peer(), epoch(), reason);
}

void UcxConnection::release() {
  endpoint_.reset();
  outbox_.close();
  inbox_ = Inbox(0);
  comingJob_.reset();
}

}  // namespace hcomd::ucx
