#pragma once

#include <atomic>
#include <chrono>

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

  // Throws CANCELLED, or TIMEOUT naming the rank that is being waited for.
  void check(Rank awaited) const {
    if (cancelled()) throw Error(code::kCancelled, "the job was cancelled");
    if (passed()) throw Error(code::kTimeout, text("timed out waiting for rank ", awaited), {awaited});
  }

 private:
  const Clock::time_point end_;
  std::atomic<bool> cancelled_ = false;
};

}  // namespace hcomd
