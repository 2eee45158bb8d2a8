#include "links/shm/peer_segments.h"

namespace hcomd::shm {

PeerSegments::PeerSegments(const std::string& heapPath, Bell& sweeper)
    : descriptorFolder_(heapPath.substr(0, heapPath.rfind('/') + 1)), sweeper_(sweeper) {}

std::shared_ptr<SharedFile> PeerSegments::map(FileIdentity segment) {
  const std::lock_guard lock(mutex_);
  auto found = mapped_.find(segment.inode);
  if (found == mapped_.end()) {
    auto file = SharedFile::openIf(text(descriptorFolder_, segment.descriptor), segment.inode);
    if (!file) return nullptr;
    found = mapped_.emplace(segment.inode, Mapped{std::move(file), {}}).first;
    sweeper_.ring();
  }
  found->second.usedAt = Clock::now();
  return found->second.file;
}

bool PeerSegments::sweep() {
  const std::lock_guard lock(mutex_);
  std::erase_if(mapped_, [](const auto& entry) {
    return entry.second.file.use_count() == 1 && Clock::now() - entry.second.usedAt >= kIdleTime;
  });
  return !mapped_.empty();
}

}  // namespace hcomd::shm
