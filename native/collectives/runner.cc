#include "collectives/runner.h"

#include <algorithm>

#include "invariant.h"

namespace hcomd {
namespace {

// A last-level cache does not hold the inputs and outputs of an operation this large.
constexpr uint64_t kCacheBytes = 16 << 20;

}  // namespace

void DryRunner::pass(const NextSlice& next, size_t channels) {
  uint64_t scratchBytes = 0;
  for (size_t channel = 0; channel < channels; channel++) {
    Schedule schedule(team_, 0);
    if (!next(schedule)) break;
    if (channel == 0) usage_.steps += schedule.communicatingSteps();
    scratchBytes += schedule.usedScratch().bytes;
  }
  usage_.scratchBytes = std::max(usage_.scratchBytes, scratchBytes);
}

LaneRunner::LaneRunner(const Team& team, const JobResources& resources)
    : Runner(team), resources_(resources), peers_(team.size()) {}

void LaneRunner::beginOperation(uint64_t totalBytes, uint64_t totalWork) {
  earlierBytes_ += totalBytes_;
  totalBytes_ = totalBytes;
  totalWork_ = totalWork;
  doneWork_ = 0;
}

Lane& LaneRunner::lane(size_t member) {
  auto& lane = peers_[member].lane;
  if (!lane) {
    Connection& connection = *resources_.connections[member];
    // A near member's blocks were given no landing.
    if (team_.isNear(member) && !connection.sharesMemory()) {
      throw Error(code::kInternal, text("rank ", connection.peer(), " is on this server but not on shm"));
    }
    lane = connection.openLane(resources_.id, resources_.deadline);
  }
  return *lane;
}

void LaneRunner::pass(const NextSlice& next, size_t channelCount) {
  std::vector<Channel> channels(channelCount);
  Memory unclaimed = resources_.scratch;
  for (Channel& channel : channels) {
    channel.scratch = unclaimed;
    load(channel, next);
    channel.scratch.bytes = channel.schedule ? channel.schedule->usedScratch().bytes : 0;
    unclaimed = unclaimed.part(channel.scratch.bytes, unclaimed.bytes - channel.scratch.bytes);
  }
  usage_.scratchBytes = std::max(usage_.scratchBytes, resources_.scratch.bytes - unclaimed.bytes);

  if (channels[0].schedule) usage_.steps += channels[0].schedule->communicatingSteps();
  const auto isBusy = [](const Channel& channel) { return channel.schedule.has_value(); };
  while (std::any_of(channels.begin(), channels.end(), isBusy)) {
    for (Channel& channel : channels) takeTurn(channel, next);
  }
  for (Peer& peer : peers_) {
    if (peer.lane) peer.lane->settle(0);
  }
}

// Finishes the channel's step and starts its next one, which may belong to a new slice.
void LaneRunner::takeTurn(Channel& channel, const NextSlice& next) {
  while (channel.schedule) {
    const auto& steps = channel.schedule->steps();
    finish(steps[channel.step++]);
    if (channel.step < steps.size()) return start(channel, steps[channel.step]);
    advance(channel.schedule->work());
    load(channel, next);
  }
}

void LaneRunner::load(Channel& channel, const NextSlice& next) {
  for (const auto& [member, offers] : channel.lent) lane(member).settle(peers_[member].offers - offers);
  channel.lent.clear();
  channel.step = 0;
  Schedule& schedule = channel.schedule.emplace(team_, channel.scratch.address, totalBytes_ >= kCacheBytes);
  if (!next(schedule)) return channel.schedule.reset();
  invariant(schedule.usedScratch().bytes <= channel.scratch.bytes,
            "a slice needs more scratch than was planned");
}

void LaneRunner::start(Channel& channel, const Schedule::Step& step) {
  for (const auto& task : step.tasks) {
    for (const Source& source : task.sources) {
      if (source.member != team_.self) lane(source.member).expect(source.memory.span());
    }
  }
  for (const auto& [to, block] : step.sends) {
    lane(to).offer(block.span());
    peers_[to].offers++;
    if (block.address - channel.scratch.address < channel.scratch.bytes) {
      channel.lent.emplace_back(to, peers_[to].offers);
    }
  }
}

void LaneRunner::finish(const Schedule::Step& step) {
  for (const auto& [sources, apply] : step.tasks) {
    // A lane looks at the deadline only when it has to wait.
    resources_.deadline.check(resources_.rank);
    taken_.clear();
    for (const auto& [member, memory, partial] : sources) {
      taken_.push_back(member == team_.self ? memory.data() : lane(member).take().data());
    }
    apply(taken_);
    for (const Source& source : sources) {
      if (source.member != team_.self) lane(source.member).release();
    }
  }
}

void LaneRunner::advance(uint64_t work) {
  if (work == 0) return;
  doneWork_ += work;
  const auto doneBytes = static_cast<unsigned __int128>(totalBytes_) * doneWork_ / totalWork_;
  resources_.doneBytes.store(earlierBytes_ + static_cast<uint64_t>(doneBytes), std::memory_order_relaxed);
}

}  // namespace hcomd
