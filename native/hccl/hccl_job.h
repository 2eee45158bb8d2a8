#pragma once

#include <atomic>

#include "hccl/call_gate.h"
#include "hccl/steps.h"
#include "kernels/finite.h"

namespace hcomd::hccl {

// One rank's task in a job on the hccl engine. Its memory may be on the host, on the device or both.
struct HcclJob {
  std::vector<Operation> operations;
  Call call = Call::kBarrier;
  // The longest window, if it must be shorter than the pipeline's.
  uint64_t chunkBytes = UINT64_MAX;

  // The most that this member sends to any one member. `run` takes the greatest of all the members'.
  uint64_t longestPairBytes() const;

  // Submitting thread only. Returns or throws when the device has let go of the memory; after a throw the
  // members are out of step, and `comm` is fit only to be destroyed. False if `gate` stopped it early.
  bool run(Pipeline& pipeline, cann::Comm comm, uint64_t longestPairBytes, const Deadline& deadline,
           CallGate& gate, std::atomic<uint64_t>& doneBytes) const;

  // Over the outputs, fused tensors laid end to end. Those on the device are read back for it.
  NonFiniteCounter countNonFinite(Pipeline& pipeline, const Deadline& deadline) const;
};

}  // namespace hcomd::hccl
