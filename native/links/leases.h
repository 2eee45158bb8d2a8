#pragma once

#include <condition_variable>
#include <map>
#include <mutex>
#include <thread>
#include <vector>

#include "links/link.h"

namespace hcomd {

// The leases between this rank and each peer, both ways. A thread renews them, so a busy event loop keeps
// them and a stopped process does not. docs/replicas.md says what they promise. Thread-safe.
class Leases {
 public:
  using Connections = std::vector<std::shared_ptr<Connection>>;

  // A lease that a peer grants under this era.
  struct Held {
    Rank peer;
    uint64_t era;
  };

  struct View {
    // Under which this rank grants.
    uint64_t era = 0;
    // When its grants end, and when those under earlier eras do.
    BootTime grantedUntil = 0;
    BootTime formerUntil = 0;
    uint64_t heldEra = 0;
    BootTime heldUntil = 0;
  };

  Leases(Rank worldSize, Clock::duration length, Clock::duration interval);
  Leases(const Leases&) = delete;
  ~Leases();

  // At every change. A new connection begins a new era, as it may lead to a new process.
  void speakTo(const Connections& connections);
  // Grants nothing more under `era`.
  void revoke(Rank peer, uint64_t era);
  View viewOf(Rank peer);

  // Keeps `until` at the time when the first of `needed` ends.
  void guard(std::atomic<BootTime>& until, std::vector<Held> needed);
  // Sets it to zero, and never touches it again.
  void drop(std::atomic<BootTime>& until);

 private:
  struct Peer : View {
    std::shared_ptr<Connection> connection;
    // The latest ask that was seen, and the latest that was granted under `era`.
    BootTime seen = 0;
    BootTime granted = 0;
  };

  void run();
  void beginEra(Peer& peer);
  void renew(Peer& peer) const;
  BootTime endOf(const std::vector<Held>& needed) const;

  const BootTime length_;
  const Clock::duration interval_;

  std::mutex mutex_;
  std::condition_variable stopped_;
  bool stopping_ = false;
  uint64_t lastEra_;
  std::vector<Peer> peers_;
  std::map<std::atomic<BootTime>*, std::vector<Held>> guarded_;
  std::thread thread_;
};

}  // namespace hcomd
