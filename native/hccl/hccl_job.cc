#include "hccl/hccl_job.h"

namespace hcomd::hccl {

uint64_t HcclJob::longestPairBytes() const {
  uint64_t longest = 0;
  for (const Operation& operation : operations) {
    for (const Pieces& pieces : operation.sends) longest = std::max(longest, Cursor(pieces).leftBytes());
  }
  return longest;
}

bool HcclJob::run(Pipeline& pipeline, cann::Comm comm, uint64_t longestPairBytes, const Deadline& deadline,
                  CallGate& gate, std::atomic<uint64_t>& doneBytes) const {
  uint64_t before = 0;
  bool stopped = false;
  pipeline.run(deadline, comm, [&](const Pipeline::Submit& submit) {
    for (const Operation& operation : operations) {
      const auto counted = [&](Step step, double share) {
        stopped = stopped || !gate.pass(deadline);
        if (stopped) return;
        const auto done = before + static_cast<uint64_t>(share * static_cast<double>(operation.totalBytes));
        step.onDone = [&doneBytes, done] { doneBytes = done; };
        submit(std::move(step));
      };
      const StepContext context = {
          pipeline.device().library, comm,   call, std::min(chunkBytes, pipeline.chunkBytes()),
          longestPairBytes,          counted};
      (reduces(operation.op) ? submitReduction : submitMovement)(context, operation);
      before += operation.totalBytes;
    }
  });
  if (!stopped) doneBytes = before;
  return !stopped;
}

NonFiniteCounter HcclJob::countNonFinite(Pipeline& pipeline, const Deadline& deadline) const {
  NonFiniteCounter counter;
  std::vector<std::byte> readBack;
  for (const Operation& operation : operations) {
    for (const Memory& output : operation.tensors.empty() ? Pieces{operation.output} : operation.tensors) {
      for (uint64_t offset = 0; offset < output.bytes; offset += pipeline.chunkBytes()) {
        checkDeadline(deadline);
        Memory chunk = output.part(offset, std::min(pipeline.chunkBytes(), output.bytes - offset));
        if (chunk.onDevice) {
          readBack.resize(chunk.bytes);
          pipeline.device().copyNow(Memory::of(readBack), chunk);
          chunk = Memory::of(readBack);
        }
        counter.add(operation.dtype, chunk.span());
      }
    }
  }
  return counter;
}

}  // namespace hcomd::hccl
