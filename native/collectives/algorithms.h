#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <string_view>
#include <vector>

#include "collectives/operation.h"
#include "collectives/reducer.h"
#include "collectives/runner.h"
#include "collectives/schedule.h"

// The host engine's algorithms, one file each. Costs there are per rank, for n members and a vector of B
// bytes.
namespace hcomd {

enum class Algorithm : uint8_t { kDirect, kRing, kHalvingDoubling, kTwoLevel, kPairwise };

inline constexpr std::array<std::string_view, 5> kAlgorithmNames = {"direct", "ring", "halving-doubling",
                                                                    "two-level", "pairwise"};

// The two halves that reductions, allgather and broadcast are put together from. Each element is concluded
// by one member and copied to the others, so all get the same bits; the order of the arithmetic depends on
// the team alone, so every run gives the same bits.
struct Phases {
  // Leaves in `result` the reduction of every member's `shares[self]`.
  std::function<void(Schedule&, const Reducer&, const Pieces& shares, Memory result)> reduceScatter;
  // Fills `shares` from the members, each of which has filled its own.
  std::function<void(Schedule&, const Pieces& shares)> allGather;
  size_t channels = Runner::kChannels;
  // If set, it brings the root's `bytes` to every member's, in place of a scatter and an allgather.
  std::function<void(Schedule&, size_t root, Memory bytes)> broadcast;
};

Phases directPhases();
Phases ringPhases();
Phases halvingDoublingPhases();
Phases twoLevelPhases(const Team& team);

// The step of `direct` that brings every member's `shares[self]` here, in group order.
std::vector<Source> collectShares(Schedule& schedule, const Pieces& shares);

// One pass of allreduce, reduce, broadcast, reducescatter(v) or allgather(v).
void runPhases(Runner& runner, const Operation& operation, const Phases& phases, uint64_t chunkBytes);

// These begin their operation themselves.
void runAdasum(Runner& runner, const Operation& operation, uint64_t chunkBytes);
// Any op that does not reduce.
void runPairwise(Runner& runner, const Operation& operation, uint64_t chunkBytes);

}  // namespace hcomd
