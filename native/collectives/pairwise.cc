// Pairwise exchange: in step k a member sends to the one k ahead and receives from the one k behind, so no
// member is everyone's target at once. n-1 steps; each byte moves once, straight from where it is to where
// it belongs. Only runs of small pieces are packed, because a block costs more than copying them does.
#include <algorithm>

#include "collectives/algorithms.h"

namespace hcomd {
namespace {

constexpr uint64_t kSmallNearBytes = 4 << 10;
constexpr uint64_t kSmallFarBytes = 64 << 10;

// Cuts the pieces between two members into blocks: a chunk of a large piece, or a run of small ones. It goes
// by lengths alone, so both ends cut alike.
class Bundler {
 public:
  Bundler(const Pieces& pieces, uint64_t chunkBytes, bool near)
      : pieces_(pieces),
        chunkBytes_(chunkBytes),
        smallBytes_(std::min(chunkBytes, near ? kSmallNearBytes : kSmallFarBytes)) {
    uint64_t smallCount = 0;
    for (const Memory& piece : pieces) {
      if (piece.bytes >= smallBytes_) continue;
      smallCount++;
      packBytes_ += piece.bytes;
    }
    packBytes_ = smallCount > 1 ? std::min(packBytes_, chunkBytes) : 0;
  }

  bool done() const { return index_ == pieces_.size(); }
  // Room for the longest run still to come.
  uint64_t packBytes() const { return done() ? 0 : packBytes_; }

  Pieces next() {
    if (done()) return {};
    return pieces_[index_].bytes < smallBytes_ ? nextRun() : Pieces{nextChunk()};
  }

 private:
  Memory nextChunk() {
    const Memory piece = pieces_[index_];
    const Memory chunk = piece.part(offset_, std::min(chunkBytes_, piece.bytes - offset_));
    offset_ += chunk.bytes;
    if (offset_ == piece.bytes) {
      index_++;
      offset_ = 0;
    }
    return chunk;
  }

  Pieces nextRun() {
    Pieces run;
    uint64_t room = chunkBytes_;
    while (!done() && pieces_[index_].bytes < smallBytes_ && pieces_[index_].bytes <= room) {
      run.push_back(pieces_[index_++]);
      room -= run.back().bytes;
    }
    return run;
  }

  const Pieces& pieces_;
  const uint64_t chunkBytes_;
  const uint64_t smallBytes_;
  uint64_t packBytes_ = 0;
  size_t index_ = 0;
  uint64_t offset_ = 0;
};

// Each of these adds the next block between this rank and one member, and returns its bytes.

uint64_t send(Schedule& schedule, size_t to, Bundler& bundler) {
  const Memory room = schedule.scratch(bundler.packBytes());
  const Pieces run = bundler.next();
  const Memory block = run.size() == 1 ? run[0] : room.part(0, bytesOf(run));
  if (run.size() > 1) schedule.pack(run, block);
  schedule.nextStep();
  schedule.send(to, block);
  return block.bytes;
}

uint64_t receive(Schedule& schedule, size_t from, Bundler& bundler) {
  const Memory room = schedule.incoming(from, bundler.packBytes()).memory;
  const Pieces run = bundler.next();
  const Memory landing = run.size() == 1 ? run[0] : room.part(0, bytesOf(run));
  schedule.unpack({from, landing}, run);
  return landing.bytes;
}

uint64_t copy(Schedule& schedule, Bundler& sources, Bundler& targets) {
  const Pieces from = sources.next();
  const Pieces to = targets.next();
  for (size_t i = 0; i < from.size(); i++)
    schedule.unpack(schedule.own(from[i]), {to.at(i).part(0, from[i].bytes)});
  return 2 * bytesOf(from);
}

}  // namespace

void runPairwise(Runner& runner, const Operation& operation, uint64_t chunkBytes) {
  const Team& team = runner.team();
  std::vector<Bundler> outgoing;
  std::vector<Bundler> incoming;
  uint64_t workLeft = 0;
  for (size_t member = 0; member < team.size(); member++) {
    outgoing.emplace_back(operation.sends.at(member), chunkBytes, team.isNear(member));
    incoming.emplace_back(operation.receives.at(member), chunkBytes, team.isNear(member));
    workLeft += bytesOf(operation.sends[member]) + bytesOf(operation.receives[member]);
  }
  if (bytesOf(operation.sends[team.self]) != bytesOf(operation.receives[team.self])) {
    throw Error(code::kInternal, "a rank sends itself more or less than it receives");
  }

  runner.beginOperation(operation.totalBytes, workLeft);
  const auto next = [&](Schedule& schedule) {
    if (workLeft == 0) return false;
    uint64_t work = 0;
    for (size_t distance = 1; distance < team.size(); distance++) {
      work += send(schedule, team.ahead(distance), outgoing[team.ahead(distance)]);
      work += receive(schedule, team.behind(distance), incoming[team.behind(distance)]);
    }
    work += copy(schedule, outgoing[team.self], incoming[team.self]);
    schedule.setWork(work);
    workLeft -= work;
    return true;
  };
  runner.pass(next, Runner::kChannels);
}

}  // namespace hcomd
