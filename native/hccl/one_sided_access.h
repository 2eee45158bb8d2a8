#pragma once

#include "hccl/communicator.h"
#include "hccl/remote_memory.h"

namespace hcomd::hccl {

// Remote access to one peer through HcclRegisterMem, HcclBatchGet and HcclBatchPut. It has a communicator of
// just the two, so that no third rank's death disturbs it. Submitting thread only.
class OneSidedAccess {
 public:
  OneSidedAccess(const Library& library, const CommunicatorSpec& pair);
  OneSidedAccess(const OneSidedAccess&) = delete;
  // Afterwards the peer reaches none of this rank's memory.
  ~OneSidedAccess();

  // Needs nothing of the peer, so that neither waits in `exchange` for one whose memory was refused.
  void offer(const LocalMemory& memory);
  // Both ranks call this at the same time, once both have offered.
  void exchange(int timeoutSeconds);

  void move(Pipeline& pipeline, Direction direction, std::span<const RemoteItem> items,
            const Deadline& deadline);

 private:
  void registerRange(cann::MemoryType type, const Memory& range);

  const Library& library_;
  const cann::Comm comm_;
  const uint32_t peer_;
  Memory landing_;
  std::shared_ptr<void> keptPages_;
  // The landing pool, then the arenas.
  std::vector<cann::MemoryDescriptor> registered_;
  std::vector<cann::MemoryDescriptor> enabled_;
  RemoteArenas arenas_;
};

}  // namespace hcomd::hccl
