#include "collectives/vote.h"

#include <algorithm>

namespace hcomd {
namespace {

// Meanwhile the members' slots are held, so a frozen one holds up jobs that do not need it.
constexpr std::chrono::milliseconds kLongestVote{10};
// About what the members' replies would take.
constexpr std::chrono::microseconds kLongestWaitForDone{100};
// In the value of kDone; the steps lie above.
constexpr int kScratchBits = 40;

Connection& connectionTo(const JobResources& resources, Rank rank) {
  return **std::ranges::find_if(resources.connections, [rank](const auto& connection) {
    return connection && connection->peer() == rank;
  });
}

}  // namespace

void vote(const JobResources& resources, Rank leader) {
  const auto& [job, rank, connections, scratch, deadline, doneBytes] = resources;
  if (rank != leader) {
    Connection& toLeader = connectionTo(resources, leader);
    toLeader.signal(Signal::kReady, job, 0);
    toLeader.awaitSignal(Signal::kGo, job, deadline, Clock::time_point::max());
    return;
  }
  const Clock::time_point end = Clock::now() + kLongestVote;
  for (const auto& connection : connections) {
    if (connection && !connection->awaitSignal(Signal::kReady, job, deadline, end))
      throw Error(code::kBusy, text("rank ", connection->peer(), " has not voted"));
  }
  for (const auto& connection : connections) {
    if (connection) connection->signal(Signal::kGo, job, 0);
  }
}

std::optional<Usage> tellDone(const JobResources& resources, Rank leader, Usage usage) {
  if (resources.rank != leader) {
    connectionTo(resources, leader)
        .signal(Signal::kDone, resources.id, usage.steps << kScratchBits | usage.scratchBytes);
    return std::nullopt;
  }
  const Clock::time_point end = Clock::now() + kLongestWaitForDone;
  for (const auto& connection : resources.connections) {
    if (!connection) continue;
    const auto value = connection->awaitSignal(Signal::kDone, resources.id, resources.deadline, end);
    if (!value) return std::nullopt;
    usage.steps = std::max(usage.steps, *value >> kScratchBits);
    usage.scratchBytes = std::max(usage.scratchBytes, *value % (uint64_t{1} << kScratchBits));
  }
  return usage;
}

}  // namespace hcomd
