#pragma once

#include <string>

#include "hccl/remote_memory.h"

namespace hcomd::hccl {

// Remote access through HcomRegRemoteAccessMem and the Hcom executor. Registered memory cannot be taken back
// or added to by one rank alone, so to change it all ranks make a new one of these. One per process at a
// time; submitting thread only.
class HcomAccess {
 public:
  // Every rank of the table does this at the same time.
  HcomAccess(const Library& library, const std::string& rankTable, Rank rank, const LocalMemory& memory);
  HcomAccess(const HcomAccess&) = delete;
  ~HcomAccess();

  // The executor cannot be stopped, so this returns only when it has called back.
  void move(Direction direction, Rank peer, const RemoteArenas& arenas,
            std::span<const RemoteItem> items) const;

 private:
  const Library& library_;
  const Memory landing_;
  const std::shared_ptr<void> keptPages_;
};

}  // namespace hcomd::hccl
