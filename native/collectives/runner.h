#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <vector>

#include "collectives/schedule.h"
#include "links/link.h"

namespace hcomd {

struct Usage {
  // Rounds of communication that one slice goes through, summed over the job's passes.
  uint64_t steps = 0;
  uint64_t scratchBytes = 0;
};

// Takes the schedules that the algorithms write. A pass keeps several slices in flight, each on a channel
// with its own scratch, which the channel's next slice reuses: so scratch does not grow with the message.
class Runner {
 public:
  static constexpr size_t kChannels = 4;

  // Writes the next slice's schedule, or returns false when none is left.
  using NextSlice = std::function<bool(Schedule&)>;

  explicit Runner(const Team& team) : team_(team) {}
  virtual ~Runner() = default;

  // The operation adds `totalBytes` to the job's progress as its slices complete `totalWork`.
  virtual void beginOperation(uint64_t /*totalBytes*/, uint64_t /*totalWork*/) {}
  // Returns once this rank's results are in place and its memory is no longer read. Members give the same
  // `channels`, which times the blocks that one step sends to one member must fit a lane's window.
  virtual void pass(const NextSlice& next, size_t channels) = 0;

  const Team& team() const { return team_; }
  Usage usage() const { return usage_; }

 protected:
  const Team& team_;
  Usage usage_;
};

// Measures a job and touches no memory.
class DryRunner : public Runner {
 public:
  using Runner::Runner;
  void pass(const NextSlice& next, size_t channels) override;
};

// What a job needs of its rank while it runs.
struct JobResources {
  uint64_t id;
  Rank rank;
  // By member; null for this rank.
  std::vector<std::shared_ptr<Connection>> connections;
  // In the heap.
  Memory scratch;
  const Deadline& deadline;
  std::atomic<uint64_t>& doneBytes;
};

// Moves the bytes. Every rank visits (wave of slices, step, channel) in the same order and starts a step
// without waiting, so each wait is for something earlier in that order and none can be circular.
class LaneRunner : public Runner {
 public:
  LaneRunner(const Team& team, const JobResources& resources);

  void beginOperation(uint64_t totalBytes, uint64_t totalWork) override;
  void pass(const NextSlice& next, size_t channels) override;

 private:
  struct Peer {
    std::unique_ptr<Lane> lane;
    uint64_t offers = 0;
  };
  struct Channel {
    Memory scratch;
    std::optional<Schedule> schedule;
    size_t step = 0;
    // Members that were offered this scratch, each with its count of offers by then.
    std::vector<std::pair<size_t, uint64_t>> lent;
  };

  Lane& lane(size_t member);
  void takeTurn(Channel& channel, const NextSlice& next);
  void load(Channel& channel, const NextSlice& next);
  void start(Channel& channel, const Schedule::Step& step);
  void finish(const Schedule::Step& step);
  void advance(uint64_t work);

  const JobResources& resources_;
  std::vector<Peer> peers_;
  std::vector<const std::byte*> taken_;
  uint64_t earlierBytes_ = 0;
  uint64_t totalBytes_ = 0;
  uint64_t totalWork_ = 0;
  uint64_t doneWork_ = 0;
};

}  // namespace hcomd
