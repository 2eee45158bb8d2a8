#pragma once

#include <memory>

#include "collectives/operation.h"
#include "hccl/library.h"
#include "hccl/sharing.h"

namespace hcomd::hccl {

inline void* pointerTo(const Memory& memory) { return reinterpret_cast<void*>(memory.address); }

// One NPU and this process's default context on it. Thread-safe. It outlives the memory that it gives out.
class Device {
 public:
  // `id` is an index among the visible devices. Binds the calling thread.
  Device(Library library, int32_t id);
  Device(const Device&) = delete;

  // ACL keeps the context per thread, so each thread calls this before it uses the device. If it fails,
  // so does the thread's next call.
  void bindThread() const;

  // Zero-filled. Any thread may drop the result, which frees the memory. Throws OUT_OF_MEMORY.
  std::shared_ptr<Memory> allocate(uint64_t bytes) const;
  // Page-locked host memory, the only kind that a stream can copy while the host goes on.
  std::shared_ptr<Memory> allocatePinned(uint64_t bytes) const;

  // Blocks, ignores the streams' order and takes any alignment. At most one side is on the device.
  void copyNow(const Memory& to, const Memory& from) const;

  const Library library;
  mutable Imports imports;

 private:
  std::shared_ptr<Memory> own(Memory memory) const;

  cann::Context context_ = nullptr;
};

}  // namespace hcomd::hccl
