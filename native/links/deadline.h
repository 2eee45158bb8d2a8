#pragma once

#include <atomic>
#include <chrono>
#include <functional>
#include <utility>

#include "error.h"

namespace hcomd {

using Clock = std::chrono::steady_clock;

// When a job's waits give up: at its time limit, or when another thread cancels it.
class Deadline {
 public:
  // A blocked wait wakes this often to look at its deadline.
  static constexpr std::chrono::milliseconds kPollInterval{5};

  explicit Deadline(std::chrono::milliseconds timeout) : end_(Clock::now() + timeout) {}

  void cancel() { cancelled_ = true; }
  bool cancelled() const { return cancelled_; }
  bool passed() const { return Clock::now() >= end_; }

  // For a job that starts on a thread which it may keep only so long. The first `check` after that calls
  // `leave`, which returns on another thread.
  void borrowThread(Clock::duration most, std::function<void()> leave) {
    leaveAt_ = Clock::now() + most;
    leave_ = std::move(leave);
  }
  Clock::duration longestSleep() const { return leave_ ? leaveAt_ - Clock::now() : kPollInterval; }

  // Throws CANCELLED, or TIMEOUT naming the rank that is being waited for.
  void check(Rank awaited) const {
    if (leave_ && Clock::now() >= leaveAt_) std::exchange(leave_, nullptr)();
    if (cancelled()) throw Error(code::kCancelled, "the job was cancelled");
    if (passed()) throw Error(code::kTimeout, text("timed out waiting for rank ", awaited), {awaited});
  }

 private:
  const Clock::time_point end_;
  std::atomic<bool> cancelled_ = false;
  Clock::time_point leaveAt_;
  mutable std::function<void()> leave_;
};

}  // namespace hcomd
