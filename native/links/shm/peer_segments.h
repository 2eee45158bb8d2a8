#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <string>

#include "links/deadline.h"
#include "links/shm/bell.h"
#include "memory/shared_file.h"

namespace hcomd::shm {

// A peer's segments, as mapped here. A map is kept for the next job, as making it costs a fault a page. But
// it also keeps the memory of a dropped segment, so it goes once it has been idle. Thread-safe.
class PeerSegments {
 public:
  static constexpr std::chrono::milliseconds kIdleTime{1000};

  // `heapPath` is the peer's. `sweeper` wakes the thread that calls `sweep`.
  PeerSegments(const std::string& heapPath, Bell& sweeper);

  // Null if the peer no longer has it.
  std::shared_ptr<SharedFile> map(FileIdentity segment);
  // Lets go of the idle maps, and says whether any are left.
  bool sweep();

 private:
  struct Mapped {
    std::shared_ptr<SharedFile> file;
    Clock::time_point usedAt;
  };

  const std::string descriptorFolder_;
  Bell& sweeper_;
  std::mutex mutex_;
  // By inode.
  std::map<uint64_t, Mapped> mapped_;
};

}  // namespace hcomd::shm
