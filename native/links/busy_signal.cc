#include "links/busy_signal.h"

#include <algorithm>

namespace hcomd {

BusySignal::BusySignal(std::string message, Clock::duration interval, Clock::duration patience)
    : message_(std::move(message)), interval_(interval), patience_(patience), thread_([this] { run(); }) {}

BusySignal::~BusySignal() {
  {
    const std::lock_guard lock(mutex_);
    stopping_ = true;
  }
  stopped_.notify_one();
  thread_.join();
}

void BusySignal::speakTo(std::shared_ptr<const Connections> connections) {
  const std::lock_guard lock(mutex_);
  connections_.swap(connections);
}

void BusySignal::noteTurn() {
  const std::lock_guard lock(mutex_);
  turnAt_ = signAt_ = Clock::now();
  longestSilence_ = {};
}

Clock::duration BusySignal::longestSilence() {
  const std::lock_guard lock(mutex_);
  return std::max(longestSilence_, Clock::now() - signAt_);
}

void BusySignal::run() {
  std::unique_lock lock(mutex_);
  while (!stopped_.wait_for(lock, interval_, [this] { return stopping_; })) {
    const Clock::time_point now = Clock::now();
    if (now - turnAt_ < interval_ * 3 / 2 || now - turnAt_ > patience_) continue;
    longestSilence_ = std::max(longestSilence_, now - signAt_);
    signAt_ = now;
    for (const auto& connection : *connections_) {
      if (connection) connection->send({message_, {}, nullptr});
    }
  }
}

}  // namespace hcomd
