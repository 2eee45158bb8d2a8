#include "links/shm/shm_link.h"

#include <random>

namespace hcomd {

ShmLink::ShmLink(LinkHost host)
    : host_(std::move(host)),
      boardFile_(std::make_shared<SharedFile>("hcomd-link", shm::Board::bytesFor(host_.worldSize))),
      board_(*reinterpret_cast<shm::Board*>(boardFile_->bytes().data())) {
  std::random_device entropy;
  board_.nonce = std::uniform_int_distribution<uint64_t>(1)(entropy);
  thread_ = std::thread([this] { run(); });
}

ShmLink::~ShmLink() {
  stopping_ = true;
  board_.messageBell.ring();
  thread_.join();
  for (const auto& connection : connections_) connection->close();
}

std::string ShmLink::address() const {
  return text(boardFile_->path(), ' ', host_.heap->file().path(), ' ', board_.nonce);
}

std::shared_ptr<Connection> ShmLink::connect(Rank peer, Epoch epoch, const std::string& address) {
  auto connection = std::make_shared<shm::ShmConnection>(host_, boardFile_, peer, epoch, address);
  const std::lock_guard lock(mutex_);
  connections_.push_back(connection);
  board_.messageBell.ring();
  return connection;
}

std::vector<std::shared_ptr<shm::ShmConnection>> ShmLink::openConnections() {
  // Unmapping a dead peer's heap can take long, so the last reference goes after the lock does.
  std::vector<std::shared_ptr<shm::ShmConnection>> all;
  const std::lock_guard lock(mutex_);
  all = connections_;
  std::erase_if(connections_, [](const auto& connection) { return connection->closed(); });
  return connections_;
}

// A peer's mapping outlives this process. Without the mark, a peer that has not yet noticed our death
// could serve rows from it that our successor has already changed.
void ShmLink::haveKernelMarkOurDeath() {
  board_.life = gettid();
  robustEntry_.next = &robustHead_.list;
  robustHead_.list.next = &robustEntry_;
  robustHead_.futex_offset =
      reinterpret_cast<intptr_t>(&board_.life) - reinterpret_cast<intptr_t>(&robustEntry_);
  syscall(SYS_set_robust_list, &robustHead_, sizeof robustHead_);
}

void ShmLink::run() {
  haveKernelMarkOurDeath();
  while (true) {
    const uint32_t rings = board_.messageBell.rings();
    if (stopping_) return;
    bool moved = false;
    bool mapsSegments = false;
    for (const auto& connection : openConnections()) {
      moved |= connection->pump();
      mapsSegments |= connection->sweepSegments();
    }
    if (!moved)
      board_.messageBell.sleep(rings, mapsSegments ? shm::PeerSegments::kIdleTime : std::chrono::minutes(1));
  }
}

}  // namespace hcomd
