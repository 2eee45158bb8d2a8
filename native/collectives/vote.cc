#include "collectives/vote.h"

#include <algorithm>

namespace hcomd {
namespace {

// Meanwhile the members' slots are held, so a frozen one holds up jobs that do not need it.
constexpr std::chrono::milliseconds kLongestVote{10};

}  // namespace

void vote(const JobResources& resources, Rank leader) {
  const auto& [job, rank, connections, scratch, deadline, doneBytes] = resources;
  if (rank != leader) {
    const auto& toLeader = *std::ranges::find_if(
        connections, [leader](const auto& connection) { return connection && connection->peer() == leader; });
    toLeader->signal(Signal::kReady, job);
    toLeader->awaitSignal(Signal::kGo, job, deadline, Clock::time_point::max());
    return;
  }
  const Clock::time_point end = Clock::now() + kLongestVote;
  for (const auto& connection : connections) {
    if (connection && !connection->awaitSignal(Signal::kReady, job, deadline, end))
      throw Error(code::kBusy, text("rank ", connection->peer(), " has not voted"));
  }
  for (const auto& connection : connections) {
    if (connection) connection->signal(Signal::kGo, job);
  }
}

}  // namespace hcomd
