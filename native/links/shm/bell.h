#pragma once

#include <linux/futex.h>
#include <sched.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <climits>
#include <ctime>
#include <utility>

#include "links/deadline.h"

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

  void sleep(uint32_t seenRings, std::chrono::nanoseconds most) {
    const timespec timeout = {most.count() / 1'000'000'000, most.count() % 1'000'000'000};
    sleepers_++;
    futex(FUTEX_WAIT, seenRings, &timeout);
    sleepers_--;
  }

  // For a wait that is likely to be short: waking a core costs more than most steps of a job do. Yielding
  // matters when ranks outnumber cores. But beside other work a yield loses a whole time slice where a
  // sleeper would be woken ahead of that work, so one that took long is not repeated for a while.
  void await(uint32_t seenRings, std::chrono::nanoseconds most) {
    using namespace std::chrono_literals;
    constexpr int kSpins = 200;
    constexpr auto kLongestYielding = 200us;
    constexpr auto kLostSlice = 1ms;
    constexpr auto kRest = 20ms;
    static std::atomic<Clock::time_point> yieldsAgainAt;

    for (int turn = 0; turn < kSpins; turn++) {
      if (rings() != seenRings) return;
    }
    const Clock::time_point start = Clock::now();
    Clock::time_point now = start;
    while (now >= yieldsAgainAt.load() && now - start < std::min<Clock::duration>(most, kLongestYielding)) {
      sched_yield();
      const Clock::time_point before = std::exchange(now, Clock::now());
      if (now - before > kLostSlice) yieldsAgainAt = now + kRest;
      if (rings() != seenRings) return;
    }
    if (now - start < most) sleep(seenRings, most - (now - start));
  }

 private:
  void futex(int operation, uint32_t value, const timespec* timeout) {
    syscall(SYS_futex, &rings_, operation, value, timeout, nullptr, 0);
  }

  std::atomic<uint32_t> rings_;
  std::atomic<uint32_t> sleepers_;
};

}  // namespace hcomd::shm
