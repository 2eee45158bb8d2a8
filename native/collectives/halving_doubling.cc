// Halving-doubling, for any n. A member lines the shares up starting with its own. Holding k of them, it
// passes the last floor(k/2) to the member ceil(k/2) ahead, for whom they are the first, until one is left;
// the allgather runs the same rounds backwards. Each phase is ceil(log2 n) steps of one block, moves
// B(n-1)/n, and copies the vector once to line it up. For small messages between servers.
#include <algorithm>

#include "collectives/algorithms.h"

namespace hcomd {
namespace {

struct Round {
  size_t held;
  size_t kept;

  size_t passed() const { return held - kept; }
};

std::vector<Round> halvings(size_t members) {
  std::vector<Round> rounds;
  for (size_t held = members; held > 1; held = rounds.back().kept) rounds.push_back({held, (held + 1) / 2});
  return rounds;
}

// Scratch in which position i holds the share of the member i ahead.
class Lineup {
 public:
  template <typename BytesOf>
  Lineup(Schedule& schedule, const Pieces& shares, const BytesOf& bytesOfShare) : offsets_{0} {
    for (size_t i = 0; i < shares.size(); i++) {
      offsets_.push_back(offsets_.back() + bytesOfShare(shares[schedule.team().ahead(i)]));
    }
    memory_ = schedule.scratch(offsets_.back());
  }

  Memory range(size_t begin, size_t end) const {
    return memory_.part(offsets_[begin], offsets_[end] - offsets_[begin]);
  }
  Memory at(size_t position) const { return range(position, position + 1); }

 private:
  std::vector<uint64_t> offsets_;
  Memory memory_;
};

void reduceScatterByHalving(Schedule& schedule, const Reducer& reducer, const Pieces& shares, Memory result) {
  const Team& team = schedule.team();
  const Lineup lineup(schedule, shares, [&](Memory share) { return reducer.partialBytes(share); });
  for (size_t i = 0; i < team.size(); i++) {
    reducer.accumulate(schedule, {schedule.own(shares[team.ahead(i)])}, lineup.at(i));
  }
  for (const Round round : halvings(team.size())) {
    schedule.nextStep();
    schedule.send(team.ahead(round.kept), lineup.range(round.kept, round.held));
    const Memory first = lineup.range(0, round.passed());
    const Source theirs = schedule.incoming(team.behind(round.kept), first.bytes, true);
    reducer.accumulate(schedule, {schedule.own(first, true), theirs}, first);
  }
  reducer.conclude(schedule, {schedule.own(lineup.at(0), true)}, result);
}

void allGatherByDoubling(Schedule& schedule, const Pieces& shares) {
  const Team& team = schedule.team();
  const Lineup lineup(schedule, shares, [](Memory share) { return share.bytes; });
  schedule.copy(shares[team.self], lineup.at(0));
  auto rounds = halvings(team.size());
  std::reverse(rounds.begin(), rounds.end());
  for (const Round round : rounds) {
    schedule.nextStep();
    schedule.send(team.behind(round.kept), lineup.range(0, round.passed()));
    schedule.receive(team.ahead(round.kept), lineup.range(round.kept, round.held));
  }
  for (size_t i = 1; i < team.size(); i++) schedule.copy(lineup.at(i), shares[team.ahead(i)]);
}

}  // namespace

Phases halvingDoublingPhases() { return {reduceScatterByHalving, allGatherByDoubling}; }

}  // namespace hcomd
