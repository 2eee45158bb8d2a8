#pragma once

#include <cstdint>
#include <ctime>

namespace hcomd {

// Microseconds of the clock that goes on while a machine is suspended, as its peers' clocks do.
using BootTime = int64_t;

inline constexpr BootTime kForever = INT64_MAX;

inline BootTime bootTime() {
  timespec now{};
  clock_gettime(CLOCK_BOOTTIME, &now);
  return now.tv_sec * 1'000'000 + now.tv_nsec / 1000;
}

}  // namespace hcomd
