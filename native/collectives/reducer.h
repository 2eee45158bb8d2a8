#pragma once

#include <utility>
#include <vector>

#include "collectives/schedule.h"
#include "kernels/reduce.h"

namespace hcomd {

// Adds an operation's arithmetic to schedules.
struct Reducer {
  Dtype dtype;
  Reduction reduction;

  uint64_t partialBytes(Memory share) const { return share.bytes / sizeOf(dtype) * partialSizeOf(dtype); }

  // Folds `sources` into accumulators, for a later step to go on with.
  void accumulate(Schedule& schedule, std::vector<Source> sources, Memory partial) const {
    fold(schedule, std::move(sources), partial, true);
  }

  // Folds `sources`, which between them hold every member's contribution, into elements.
  void conclude(Schedule& schedule, std::vector<Source> sources, Memory result) const {
    fold(schedule, std::move(sources), result, false);
  }

 private:
  void fold(Schedule& schedule, std::vector<Source> sources, Memory result, bool partial) const {
    std::vector<Operand> operands;
    operands.reserve(sources.size());
    for (const Source& source : sources) operands.push_back({nullptr, source.partial});
    const size_t count = result.bytes / (partial ? partialSizeOf(dtype) : sizeOf(dtype));
    ReduceCall call{dtype, reduction, {}, result.data(), partial, count, schedule.team().size()};
    schedule.run(std::move(sources), [call, operands = std::move(operands)](Schedule::Bytes bytes) mutable {
      for (size_t i = 0; i < operands.size(); i++) operands[i].data = bytes[i];
      call.operands = operands;
      reduce(call);
    });
  }
};

}  // namespace hcomd
