#pragma once

#include <linux/futex.h>
#include <sched.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <atomic>
#include <chrono>
#include <climits>
#include <ctime>

namespace hcomd::shm {

// Wakes a thread of a rank from any process that maps it. Ringing costs a system call only when
// that thread is asleep.
class alignas(64) Bell {
 public:
  void ring() {
    rings_.fetch_add(1);
    if (sleepers_ > 0) futex(FUTEX_WAKE, INT_MAX, nullptr);
  }

  // Read this before looking for work, and give it to `sleep`, so that no ring in between is missed.
  uint32_t rings() const { return rings_.load(); }

  void sleep(uint32_t seenRings, std::chrono::milliseconds most) {
    const timespec timeout = {most.count() / 1000, most.count() % 1000 * 1'000'000};
    sleepers_++;
    futex(FUTEX_WAIT, seenRings, &timeout);
    sleepers_--;
  }

  // For a wait that is likely to be short. Yielding matters when ranks outnumber cores.
  bool ringsSoon(uint32_t seenRings) const {
    constexpr int kSpins = 200;
    constexpr int kYields = 100;
    for (int turn = 0; turn < kSpins + kYields; turn++) {
      if (rings() != seenRings) return true;
      if (turn >= kSpins) sched_yield();
    }
    return false;
  }

 private:
  void futex(int operation, uint32_t value, const timespec* timeout) {
    syscall(SYS_futex, &rings_, operation, value, timeout, nullptr, 0);
  }

  std::atomic<uint32_t> rings_;
  std::atomic<uint32_t> sleepers_;
};

}  // namespace hcomd::shm
