// Direct: each member reduces its share straight from all the others, and they copy the result from it.
// Each phase is 1 step with n-1 peers and moves B(n-1)/n. On one server it needs no scratch and reads each
// input byte once, in place.
#include "collectives/algorithms.h"

namespace hcomd {
namespace {

void reduceScatter(Schedule& schedule, const Reducer& reducer, const Pieces& shares, Memory result) {
  reducer.conclude(schedule, collectShares(schedule, shares), result);
}

void allGather(Schedule& schedule, const Pieces& shares) {
  const Team& team = schedule.team();
  schedule.nextStep();
  for (size_t distance = 1; distance < team.size(); distance++) {
    schedule.send(team.ahead(distance), shares[team.self]);
    schedule.receive(team.behind(distance), shares[team.behind(distance)]);
  }
}

}  // namespace

std::vector<Source> collectShares(Schedule& schedule, const Pieces& shares) {
  const size_t self = schedule.team().self;
  schedule.nextStep();
  std::vector<Source> sources;
  sources.reserve(shares.size());
  for (size_t member = 0; member < shares.size(); member++) {
    if (member != self) schedule.send(member, shares[member]);
    sources.push_back(member == self ? schedule.own(shares[self])
                                     : schedule.incoming(member, shares[self].bytes));
  }
  return sources;
}

Phases directPhases() { return {reduceScatter, allGather}; }

}  // namespace hcomd
