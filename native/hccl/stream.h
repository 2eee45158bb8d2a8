#pragma once

#include <array>
#include <optional>

#include "hccl/device.h"
#include "links/deadline.h"

namespace hcomd::hccl {

// Throws CANCELLED or TIMEOUT. CANN does not say which peer it is waiting for, so neither names a rank.
void checkDeadline(const Deadline& deadline);

// An ACL stream, with marks that the host can wait for. Used by one thread.
class Stream {
 public:
  static constexpr size_t kMarks = 2;

  explicit Stream(const Device& device) : library_(device.library) {}
  Stream(const Stream&) = delete;
  ~Stream() { destroy(); }

  // Made on first use, and again after `abort`.
  cann::Stream handle();

  // Both addresses are aligned to kCopyAlignment, and host memory is pinned.
  void copy(const Memory& to, const Memory& from);
  void mark(size_t mark);
  // Waits for what came before the mark. Throws by the deadline, and when `watched` reports a fault.
  void await(size_t mark, const Deadline& deadline, cann::Comm watched);
  // Throws if any task has failed. An event says only how far the stream has got.
  void confirm(const Deadline& deadline);

  // Returns once the device touches no more of the memory of what was queued. If CANN cannot stop that work,
  // that is when it ends, which may be never: the caller's watchdog then ends the process.
  void abort() noexcept;

 private:
  void destroy() noexcept;

  const Library& library_;
  cann::Stream stream_ = nullptr;
  std::array<cann::Event, kMarks> events_{};
};

// Why even a new stream does not work. A failed task leaves its error in the context, until the process ends.
std::optional<std::string> lastingFault(const Device& device);

}  // namespace hcomd::hccl
