#include "links/leases.h"

#include <algorithm>
#include <random>

namespace hcomd {
namespace {

// The holder gives up this part of a lease, so the two clocks may run that far apart.
constexpr BootTime kDriftDivisor = 10;

// No earlier process of this rank has used it, and it fits a JavaScript number.
uint64_t randomEra() {
  std::random_device entropy;
  return std::uniform_int_distribution<uint64_t>(1, uint64_t{1} << 52)(entropy);
}

}  // namespace

Leases::Leases(Rank worldSize, Clock::duration length, Clock::duration interval)
    : length_(length / std::chrono::microseconds(1)),
      interval_(interval),
      lastEra_(randomEra()),
      peers_(worldSize),
      thread_([this] { run(); }) {}

Leases::~Leases() {
  {
    const std::lock_guard lock(mutex_);
    stopping_ = true;
  }
  stopped_.notify_one();
  thread_.join();
}

void Leases::beginEra(Peer& peer) {
  peer.era = ++lastEra_;
  peer.formerUntil = peer.grantedUntil;
  peer.granted = 0;
}

void Leases::speakTo(const Connections& connections) {
  const std::lock_guard lock(mutex_);
  for (size_t rank = 0; rank < peers_.size(); rank++) {
    if (peers_[rank].connection == connections[rank]) continue;
    peers_[rank].connection = connections[rank];
    beginEra(peers_[rank]);
  }
}

void Leases::revoke(Rank peer, uint64_t era) {
  const std::lock_guard lock(mutex_);
  if (peers_.at(peer).era == era) beginEra(peers_[peer]);
}

Leases::View Leases::viewOf(Rank peer) {
  const std::lock_guard lock(mutex_);
  return static_cast<const View&>(peers_.at(peer));
}

void Leases::guard(std::atomic<BootTime>& until, std::vector<Held> needed) {
  const std::lock_guard lock(mutex_);
  until = endOf(needed);
  guarded_[&until] = std::move(needed);
}

void Leases::drop(std::atomic<BootTime>& until) {
  const std::lock_guard lock(mutex_);
  until = 0;
  guarded_.erase(&until);
}

BootTime Leases::endOf(const std::vector<Held>& needed) const {
  BootTime end = kForever;
  for (const auto& [rank, era] : needed) {
    const Peer& peer = peers_.at(rank);
    end = std::min(end, peer.heldEra == era ? peer.heldUntil : 0);
  }
  return end;
}

void Leases::renew(Peer& peer) const {
  const std::optional<LeaseNote> note = peer.connection->peerLeaseNote();
  const BootTime now = bootTime();
  if (note && note->askedAt != 0 && note->askedAt != peer.seen) {
    peer.granted = peer.seen = note->askedAt;
    peer.grantedUntil = now + length_;
  }
  // From this rank's own ask, so a grant that was long on its way is worth that much less.
  if (note && note->granted != 0 && note->granted <= now) {
    peer.heldEra = note->era;
    peer.heldUntil = note->granted + length_ - length_ / kDriftDivisor;
  }
  peer.connection->postLeaseNote({now, peer.granted, peer.era});
}

void Leases::run() {
  std::unique_lock lock(mutex_);
  while (!stopped_.wait_for(lock, interval_, [this] { return stopping_; })) {
    for (Peer& peer : peers_) {
      if (peer.connection) renew(peer);
    }
    for (const auto& [until, needed] : guarded_) *until = endOf(needed);
  }
}

}  // namespace hcomd
