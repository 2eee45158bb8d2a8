#pragma once

namespace hcomd {

// GCC takes a function that only prefetches to have no effect, and drops the calls to it. The `asm` is an
// effect.
template <bool kForWriting = false>
void prefetch(const void* address) {
  __builtin_prefetch(address, kForWriting);
  asm volatile("");
}

}  // namespace hcomd
