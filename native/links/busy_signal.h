#pragma once

#include <condition_variable>
#include <mutex>
#include <thread>
#include <vector>

#include "links/link.h"

namespace hcomd {

// Speaks for a rank whose event loop is held up, as by a huge JSON body, so that its peers can tell it from
// one that is frozen. A stopped process stops this thread too. Thread-safe.
class BusySignal {
 public:
  using Connections = std::vector<std::shared_ptr<Connection>>;

  // Sends `message` each `interval` while no turn is noted, but for at most `patience`: a loop that never
  // comes back is a fault.
  BusySignal(std::string message, Clock::duration interval, Clock::duration patience);
  BusySignal(const BusySignal&) = delete;
  ~BusySignal();

  // At every change: a peer may be met just before the event loop is held up. Null entries are passed over.
  void speakTo(std::shared_ptr<const Connections> connections);
  // The event loop has sent its own heartbeats.
  void noteTurn();
  // The longest that peers have had no sign from this rank, since the last turn.
  Clock::duration longestSilence();

 private:
  void run();

  const std::string message_;
  const Clock::duration interval_;
  const Clock::duration patience_;

  std::mutex mutex_;
  std::condition_variable stopped_;
  bool stopping_ = false;
  std::shared_ptr<const Connections> connections_ = std::make_shared<Connections>();
  Clock::time_point turnAt_ = Clock::now();
  Clock::time_point signAt_ = turnAt_;
  Clock::duration longestSilence_{};
  std::thread thread_;
};

}  // namespace hcomd
