#include "hccl/hcom_access.h"

#include <future>

#include "hccl/hcom_executor.h"

namespace hcomd::hccl {

static_assert(Heap::kMaxArenas + 1 <= cann::kMaxRegisteredRanges);

HcomAccess::HcomAccess(const Library& library, const std::string& rankTable, Rank rank,
                       const LocalMemory& memory)
    : library_(library), landing_(memory.landing), keptPages_(memory.keptPages) {
  std::vector<cann::RegisteredRange> ranges = {{landing_.address, landing_.bytes}};
  for (const auto& arena : memory.arenas) ranges.push_back({Memory::of(arena).address, arena.size()});

  HCOMD_CALL(library_, HcomInitByFile, rankTable.c_str(), std::to_string(rank).c_str());
  try {
    HCOMD_CALL(library_, HcomRegRemoteAccessMem, ranges.data(), ranges.size());
    HCOMD_CALL(library_, HcomExecInitialize);
  } catch (const Error&) {
    library_.HcomDestroy();
    throw;
  }
}

HcomAccess::~HcomAccess() {
  library_.HcomExecFinalize();
  library_.HcomDestroy();
}

void HcomAccess::move(Direction direction, Rank peer, const RemoteArenas& arenas,
                      std::span<const RemoteItem> items) const {
  std::vector<cann::RemoteAccessItem> list;
  arenas.resolve(items, landing_, [&](uint64_t remote, uint64_t local, uint64_t bytes) {
    list.push_back({peer, remote, local, bytes});
  });
  if (list.empty()) return;

  // Shared, as the library may keep its copy of the callback after calling it.
  const auto outcome = std::make_shared<std::promise<cann::Result>>();
  auto ended = outcome->get_future();
  const char* type = direction == Direction::kRead ? "HcomRemoteRead" : "HcomRemoteWrite";
  const cann::Result queued = cann::enqueueRemoteAccess(
      library_, type, list, [outcome](cann::Result result) { outcome->set_value(result); });
  library_.check(queued == cann::Result::kSuccess ? ended.get() : queued, "HcomExecEnqueueRemoteAccess");
}

}  // namespace hcomd::hccl
