#pragma once

#include <ucontext.h>

#include <functional>

namespace hcomd::binding {

// Work on a stack of its own, so that it can pause on one thread and go on on another. It must not pause
// while it holds a lock or handles an exception. One work at a time.
class Fiber {
 public:
  Fiber();
  ~Fiber();
  Fiber(const Fiber&) = delete;
  Fiber& operator=(const Fiber&) = delete;

  // Both say whether the work has ended, or else has paused. `work` does not throw.
  bool start(std::function<void()> work);
  bool resume();
  // From within the work.
  void pause();

 private:
  static void enter();

  void* const stack_;
  ucontext_t own_{};
  ucontext_t caller_{};
  std::function<void()> work_;
};

}  // namespace hcomd::binding
