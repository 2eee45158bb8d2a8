#include "collectives/host_job.h"

#include <algorithm>

#include "collectives/slicer.h"

namespace hcomd {
namespace {

// A slice stays in cache between its steps, unless the blocks would get too short to pay for themselves.
constexpr uint64_t kSliceBytes = 1 << 20;
constexpr uint64_t kLeastChunkBytes = 64 << 10;

Phases phasesOf(Algorithm algorithm, const Team& team) {
  if (team.size() == 1) return directPhases();
  if (algorithm == Algorithm::kRing) return ringPhases();
  if (algorithm == Algorithm::kHalvingDoubling) return halvingDoublingPhases();
  if (algorithm == Algorithm::kTwoLevel) return twoLevelPhases(team);
  return directPhases();
}

Usage execute(const HostJob& job, Runner& runner) {
  const uint64_t chunkBytes =
      job.chunkBytes > 0 ? job.chunkBytes
                         : wholeCacheLines(std::max(kLeastChunkBytes, kSliceBytes / job.team.size()));
  for (const Operation& operation : job.operations) {
    if (job.algorithm == Algorithm::kPairwise) {
      runPairwise(runner, operation, chunkBytes);
    } else if (operation.reduction == Reduction::kAdasum) {
      runAdasum(runner, operation, chunkBytes);
    } else {
      runner.beginOperation(operation.totalBytes, Slicer::totalBytes(operation));
      runPhases(runner, operation, phasesOf(job.algorithm, job.team), chunkBytes);
    }
  }
  return runner.usage();
}

}  // namespace

Usage HostJob::plan() const {
  DryRunner runner(team);
  return execute(*this, runner);
}

Usage HostJob::run(const JobResources& resources) const {
  LaneRunner runner(team, resources);
  return execute(*this, runner);
}

NonFiniteCounter countNonFinite(const std::vector<Operation>& operations) {
  NonFiniteCounter counter;
  for (const Operation& operation : operations) {
    counter.add(operation.dtype, operation.output.span());
    for (const Memory& tensor : operation.tensors) counter.add(operation.dtype, tensor.span());
  }
  return counter;
}

}  // namespace hcomd
