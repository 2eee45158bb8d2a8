#pragma once

#include <condition_variable>
#include <mutex>

#include "hccl/stream.h"

namespace hcomd::hccl {

// Counts a member's calls into HCCL, so that all members of a cancelled job can stop after the same one.
// Thread-safe.
class CallGate {
 public:
  // Whether to make the next call. While the gate is halted it waits to be told, or throws by the deadline.
  bool pass(const Deadline& deadline) {
    std::unique_lock lock(mutex_);
    while (halted_) {
      checkDeadline(deadline);
      told_.wait_for(lock, Deadline::kPollInterval);
    }
    if (passed_ >= last_.value_or(UINT64_MAX)) return false;
    passed_++;
    return true;
  }

  // Gives how many calls this member has made or is bound to make.
  uint64_t halt() {
    const std::lock_guard lock(mutex_);
    halted_ = !last_;
    return last_.value_or(passed_);
  }

  // `calls` is the greatest that `halt` gave on any member.
  void stopAfter(uint64_t calls) {
    const std::lock_guard lock(mutex_);
    last_ = last_.value_or(calls);
    halted_ = false;
    told_.notify_one();
  }

 private:
  std::mutex mutex_;
  std::condition_variable told_;
  uint64_t passed_ = 0;
  bool halted_ = false;
  std::optional<uint64_t> last_;
};

}  // namespace hcomd::hccl
