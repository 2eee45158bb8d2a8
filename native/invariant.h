#pragma once

#include <poll.h>
#include <unistd.h>

#include <string_view>

#include "error.h"

namespace hcomd {

// EX_SOFTWARE.
inline constexpr int kBrokenInvariantExit = 70;

// From any thread. It runs no exit handler, as those would wait for threads that may never end.
[[noreturn]] inline void endRank(std::string_view reason) {
  const std::string line = text("hcomd: this rank ends, as it cannot go on safely: ", reason, "\n");
  constexpr int kStderrPatienceMs = 1000;
  pollfd log{.fd = STDERR_FILENO, .events = POLLOUT, .revents = 0};
  if (poll(&log, 1, kStderrPatienceMs) == 1) {
    [[maybe_unused]] const auto written = write(STDERR_FILENO, line.data(), line.size());
  }
  _exit(kBrokenInvariantExit);
}

// For what only a fault of ours can make false, never for input. On in release builds.
inline void invariant(bool holds, std::string_view otherwise) {
  if (!holds) [[unlikely]]
    endRank(otherwise);
}

}  // namespace hcomd
