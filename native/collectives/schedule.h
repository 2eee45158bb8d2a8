#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <span>
#include <vector>

#include "collectives/operation.h"

namespace hcomd {

// A job's members as the algorithms see them, by position in the group.
struct Team {
  size_t self = 0;
  // Members with the same number share a server, and read each other's memory in place.
  std::vector<uint32_t> servers;

  size_t size() const { return servers.size(); }
  bool isNear(size_t member) const { return servers[member] == servers[self]; }
  size_t ahead(size_t distance) const { return (self + distance) % size(); }
  size_t behind(size_t distance) const { return (self + size() - distance % size()) % size(); }
};

// Bytes that a task reads: this rank's own, or the next block that `member` sends, which lands in `memory`
// unless that member is near.
struct Source {
  size_t member;
  Memory memory;
  // Holds accumulators rather than elements.
  bool partial = false;
};

// What one rank does for one slice of an operation. An algorithm writes it and a Runner carries it out,
// several slices at once. Rules for algorithms:
// - All members have the same number of steps, and a block is sent and read in the same step. Only a
//   chain, whose waits cannot be circular, may do otherwise.
// - Within a step, a member's blocks are read in the order it sends them.
// - Memory that was sent is overwritten only by data that depends on the receiver having read it.
// - No slice takes more scratch than an earlier one.
class Schedule {
 public:
  using Bytes = std::span<const std::byte* const>;
  // Gets each source's bytes.
  using Apply = std::function<void(Bytes)>;

  struct Send {
    size_t to;
    Memory block;
  };
  struct Task {
    std::vector<Source> sources;
    Apply apply;
  };
  // The sends start first; then the tasks run in order.
  struct Step {
    std::vector<Send> sends;
    std::vector<Task> tasks;
  };

  // Begins in a step for local preparation.
  Schedule(const Team& team, uintptr_t scratchAddress, bool outgrowsCache = false)
      : team_(&team), scratch_{scratchAddress, 0}, steps_(1), outgrowsCache_(outgrowsCache) {}

  const Team& team() const { return *team_; }
  void nextStep() { steps_.emplace_back(); }

  // Empty memory is skipped by all of these.
  void send(size_t to, Memory block);
  void receive(size_t from, Memory into);
  void copy(Memory from, Memory to);
  void pack(Pieces pieces, Memory into);
  // For bytes that have reached their place: in a large operation they are written past the cache.
  void unpack(Source packed, Pieces pieces);
  void run(std::vector<Source> sources, Apply apply);

  Memory scratch(uint64_t bytes);
  Source own(Memory memory, bool partial = false) const { return {team_->self, memory, partial}; }
  // A block from another member, given a landing in scratch if it needs one.
  Source incoming(size_t from, uint64_t bytes, bool partial = false);

  // This slice's part of the operation, in the units given to Runner::beginOperation.
  void setWork(uint64_t work) { work_ = work; }

  const std::vector<Step>& steps() const { return steps_; }
  Memory usedScratch() const { return scratch_; }
  uint64_t work() const { return work_; }
  // The steps in which this rank sends or receives.
  uint64_t communicatingSteps() const;

 private:
  const Team* team_;
  Memory scratch_;
  std::vector<Step> steps_;
  bool outgrowsCache_;
  uint64_t work_ = 0;
};

inline uint64_t bytesOf(const Pieces& pieces) {
  uint64_t bytes = 0;
  for (const Memory& piece : pieces) bytes += piece.bytes;
  return bytes;
}

inline constexpr uint64_t kCacheLineBytes = 64;

constexpr uint64_t wholeCacheLines(uint64_t bytes) {
  return (bytes + kCacheLineBytes - 1) / kCacheLineBytes * kCacheLineBytes;
}

}  // namespace hcomd
