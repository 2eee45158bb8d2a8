#include "collectives/schedule.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "kernels/stream.h"

namespace hcomd {
namespace {

void copyBytes(std::byte* to, const std::byte* from, size_t bytes) { std::memcpy(to, from, bytes); }

}  // namespace

void Schedule::send(size_t to, Memory block) {
  if (block.bytes > 0) steps_.back().sends.push_back({to, block});
}

void Schedule::receive(size_t from, Memory into) { unpack({from, into}, {into}); }

void Schedule::copy(Memory from, Memory to) {
  run({own(from)}, [to](Bytes sources) {
    if (sources[0] != to.data()) copyBytes(to.data(), sources[0], to.bytes);
  });
}

void Schedule::pack(Pieces pieces, Memory into) {
  run({own(into)}, [pieces = std::move(pieces), into](Bytes) {
    std::byte* to = into.data();
    for (const Memory& piece : pieces) to = std::copy_n(piece.data(), piece.bytes, to);
  });
}

void Schedule::unpack(Source packed, Pieces pieces) {
  run({packed}, [pieces = std::move(pieces), pastCache = outgrowsCache_](Bytes sources) {
    const std::byte* from = sources[0];
    for (const Memory& piece : pieces) {
      // A block that crossed a network, or a copy in place, is already there.
      if (from != piece.data()) (pastCache ? copyPastCache : copyBytes)(piece.data(), from, piece.bytes);
      from += piece.bytes;
    }
  });
}

void Schedule::run(std::vector<Source> sources, Apply apply) {
  if (sources[0].memory.bytes > 0) steps_.back().tasks.push_back({std::move(sources), std::move(apply)});
}

Memory Schedule::scratch(uint64_t bytes) {
  const Memory taken{scratch_.address + scratch_.bytes, bytes};
  scratch_.bytes += wholeCacheLines(bytes);
  return taken;
}

Source Schedule::incoming(size_t from, uint64_t bytes, bool partial) {
  return {from, team_->isNear(from) ? Memory{scratch_.address, bytes} : scratch(bytes), partial};
}

uint64_t Schedule::communicatingSteps() const {
  return std::count_if(steps_.begin(), steps_.end(), [&](const Step& step) {
    bool communicates = !step.sends.empty();
    for (const Task& task : step.tasks) {
      for (const Source& source : task.sources) communicates |= source.member != team_->self;
    }
    return communicates;
  });
}

}  // namespace hcomd
