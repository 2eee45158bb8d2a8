#pragma once

#include <array>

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

  // Returns once the device touches no more of the memory of what was queued. If CANN cannot stop that work,
  // that is when it ends, which may be never: the caller's watchdog then ends the process.
  void abort() noexcept;

 private:
  void destroy() noexcept;

  const Library& library_;
  cann::Stream stream_ = nullptr;
  std::array<cann::Event, kMarks> events_{};
};

}  // namespace hcomd::hccl
