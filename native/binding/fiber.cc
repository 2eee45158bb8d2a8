#include "binding/fiber.h"

#include <sys/mman.h>

#include <new>

#include "invariant.h"

namespace hcomd::binding {
namespace {

// As much as a thread has. Only the pages that are touched take memory.
constexpr size_t kStackBytes = 8 << 20;
constexpr size_t kGuardBytes = 64 << 10;

// `makecontext` passes no pointer.
thread_local Fiber* starting = nullptr;

}  // namespace

Fiber::Fiber()
    : stack_(mmap(nullptr, kStackBytes, PROT_READ | PROT_WRITE,
                  MAP_PRIVATE | MAP_ANONYMOUS | MAP_STACK | MAP_NORESERVE, -1, 0)) {
  if (stack_ == MAP_FAILED) throw std::bad_alloc();
  mprotect(stack_, kGuardBytes, PROT_NONE);
}

Fiber::~Fiber() { munmap(stack_, kStackBytes); }

bool Fiber::start(std::function<void()> work) {
  invariant(!work_, "two works have one fiber");
  work_ = std::move(work);
  getcontext(&own_);
  own_.uc_stack = {.ss_sp = stack_, .ss_size = kStackBytes};
  own_.uc_link = &caller_;
  makecontext(&own_, enter, 0);
  starting = this;
  return resume();
}

bool Fiber::resume() {
  swapcontext(&caller_, &own_);
  return !work_;
}

void Fiber::pause() { swapcontext(&own_, &caller_); }

void Fiber::enter() {
  Fiber& fiber = *starting;
  fiber.work_();
  fiber.work_ = nullptr;
}

}  // namespace hcomd::binding
