#pragma once

#include <cstdint>
#include <vector>

#include "collectives/algorithms.h"
#include "collectives/operation.h"
#include "collectives/runner.h"
#include "kernels/finite.h"

namespace hcomd {

// One rank's task in a job on the host engine. All its memory is in the heap.
struct HostJob {
  std::vector<Operation> operations;
  Team team;
  Algorithm algorithm = Algorithm::kDirect;
  // A member's share of a slice, in whole cache lines; zero chooses by the size of the team. Members must
  // agree.
  uint64_t chunkBytes = 0;

  // What `run` will use. Touches no memory, and takes no longer for a larger message.
  Usage plan() const;
  // Blocks until this rank's task is done. Throws what a lane throws.
  Usage run(const JobResources& resources) const;
};

// Over the outputs, fused tensors laid end to end.
NonFiniteCounter countNonFinite(const std::vector<Operation>& operations);

}  // namespace hcomd
