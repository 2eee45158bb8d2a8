// How each op is put together from an algorithm's reduce-scatter and allgather.
#include "collectives/algorithms.h"
#include "collectives/slicer.h"

namespace hcomd {
namespace {

void reduceToRoot(Schedule& schedule, const Operation& operation, const Phases& phases, const Slice& slice) {
  const size_t self = operation.self;
  const bool isRoot = self == operation.root;
  const Memory result = isRoot ? slice.outputs[self] : schedule.scratch(slice.inputs[self].bytes);
  phases.reduceScatter(schedule, {operation.dtype, operation.reduction}, slice.inputs, result);
  schedule.nextStep();
  if (!isRoot) return schedule.send(operation.root, result);
  for (size_t member = 0; member < operation.size(); member++) {
    if (member != self) schedule.receive(member, slice.outputs[member]);
  }
}

void broadcastWhole(Schedule& schedule, const Operation& operation, const Phases& phases,
                    const Slice& slice) {
  const Memory input = {slice.inputs[0].address, bytesOf(slice.inputs)};
  const Memory output = {slice.outputs[0].address, bytesOf(slice.outputs)};
  const bool isRoot = operation.self == operation.root;
  phases.broadcast(schedule, operation.root, isRoot ? input : output);
  if (isRoot) schedule.copy(input, output);
}

// Scatter, then allgather: the root sends about 2B whatever the number of members.
void broadcast(Schedule& schedule, const Operation& operation, const Phases& phases, const Slice& slice) {
  const size_t self = operation.self;
  schedule.nextStep();
  if (self != operation.root) {
    schedule.receive(operation.root, slice.outputs[self]);
    return phases.allGather(schedule, slice.outputs);
  }
  // The root relays shares like any member, but not through its output, which may be the input on offer.
  Pieces relayed;
  for (size_t member = 0; member < operation.size(); member++) {
    const Memory share = slice.inputs[member];
    relayed.push_back(member == self ? share : schedule.scratch(share.bytes));
    if (member != self) schedule.send(member, share);
    schedule.copy(share, slice.outputs[member]);
  }
  phases.allGather(schedule, relayed);
}

void scheduleSlice(Schedule& schedule, const Operation& operation, const Phases& phases, const Slice& slice) {
  const size_t self = operation.self;
  if (operation.op == Op::kReduce) return reduceToRoot(schedule, operation, phases, slice);
  if (operation.op == Op::kBroadcast)
    return (phases.broadcast ? broadcastWhole : broadcast)(schedule, operation, phases, slice);

  if (reduces(operation.op)) {
    phases.reduceScatter(schedule, {operation.dtype, operation.reduction}, slice.inputs, slice.outputs[self]);
    if (operation.op != Op::kAllreduce) return;
  } else {
    schedule.copy(slice.inputs[self], slice.outputs[self]);
  }
  phases.allGather(schedule, slice.outputs);
  if (!slice.tensorParts.empty()) schedule.unpack(schedule.own(slice.staging), slice.tensorParts);
}

}  // namespace

void runPhases(Runner& runner, const Operation& operation, const Phases& phases, uint64_t chunkBytes) {
  Slicer slicer(operation, chunkBytes);
  const auto next = [&](Schedule& schedule) {
    if (slicer.done()) return false;
    scheduleSlice(schedule, operation, phases, slicer.next(schedule));
    return true;
  };
  runner.pass(next, phases.channels);
}

}  // namespace hcomd
