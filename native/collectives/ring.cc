// Ring: shares travel from neighbour to neighbour. Each phase is n-1 steps of B/n, the least traffic there
// can be, on one connection each way. The runner pipelines it: one slice is reduced while the next arrives.
// For large messages between servers. Partial sums of 16-bit floats travel at twice their size.
#include "collectives/algorithms.h"

namespace hcomd {
namespace {

void reduceScatterOnRing(Schedule& schedule, const Reducer& reducer, const Pieces& shares, Memory result) {
  const Team& team = schedule.team();
  Memory outgoing = shares[team.behind(1)];
  for (size_t step = 1; step < team.size(); step++) {
    schedule.nextStep();
    schedule.send(team.ahead(1), outgoing);

    const Memory share = shares[team.behind(step + 1)];
    const bool partial = step > 1;
    const std::vector sources = {
        schedule.incoming(team.behind(1), partial ? reducer.partialBytes(share) : share.bytes, partial),
        schedule.own(share)};
    if (step + 1 == team.size()) return reducer.conclude(schedule, sources, result);
    outgoing = schedule.scratch(reducer.partialBytes(share));
    reducer.accumulate(schedule, sources, outgoing);
  }
}

void allGatherOnRing(Schedule& schedule, const Pieces& shares) {
  const Team& team = schedule.team();
  for (size_t step = 1; step < team.size(); step++) {
    schedule.nextStep();
    schedule.send(team.ahead(1), shares[team.behind(step - 1)]);
    schedule.receive(team.behind(1), shares[team.behind(step)]);
  }
}

// Down the ring from the root, so that each member receives every byte once and sends it at most once.
void broadcastOnRing(Schedule& schedule, size_t root, Memory bytes) {
  const Team& team = schedule.team();
  if (team.self != root) {
    schedule.nextStep();
    schedule.receive(team.behind(1), bytes);
  }
  schedule.nextStep();
  if (team.ahead(1) != root) schedule.send(team.ahead(1), bytes);
}

}  // namespace

Phases ringPhases() {
  return {.reduceScatter = reduceScatterOnRing, .allGather = allGatherOnRing, .broadcast = broadcastOnRing};
}

}  // namespace hcomd
