// Whatever a peer posts on its board, a connection stays within its mappings and ends each turn.
#include "fuzz/input.h"
#include "links/shm/shm_connection.h"

namespace hcomd::fuzz {
namespace {

constexpr Epoch kEpoch = 1;
constexpr uint64_t kJob = 1;
constexpr uint64_t kPeerHeapBytes = 4096;

shm::Board& boardIn(const SharedFile& file) { return *reinterpret_cast<shm::Board*>(file.bytes().data()); }

void postBytes(Input& input, shm::Outbox& posted) {
  const uint64_t written = posted.written;
  const std::vector<std::byte> bytes = input.bytes(input.byte());
  for (size_t i = 0; i < bytes.size(); i++) posted.ring[(written + i) % shm::kRingBytes] = bytes[i];
  posted.written = input.number(written + bytes.size());
}

void postAndTakeBlock(Input& input, shm::Outbox& posted, Connection& connection) {
  std::vector<std::byte> landing(input.byte() + 1);
  posted.lane.job = input.number(kJob);
  posted.lane.offered = input.number(1);
  posted.lane.offers[0].address = input.number(kPeerHeapBytes - landing.size());
  posted.lane.offers[0].bytes = input.number(landing.size());
  const Deadline passed(std::chrono::milliseconds(0));
  const auto lane = connection.openLane(kJob, passed);
  lane->expect(landing);
  const std::span<const std::byte> block = lane->take();
  require(block.size() == landing.size());
  require(fits(posted.lane.offers[0].address, block.size(), kPeerHeapBytes));
  std::ranges::copy(block, landing.begin());
  lane->release();
}

}  // namespace

void run(Input& input) {
  static const auto ownBoard = std::make_shared<SharedFile>("own", shm::Board::bytesFor(2));
  static const SharedFile peerBoard("peer", shm::Board::bytesFor(2));
  static const SharedFile peerHeap("heap", kPeerHeapBytes);
  shm::Outbox& posted = boardIn(peerBoard).outboxFor(0);
  posted.epoch = kEpoch;
  posted.written = 0;
  posted.consumed = 0;

  uint64_t turnBytes = 0;
  LinkHost host{0, 2, nullptr, 4096};
  host.onMessage = [&](Rank, Epoch, IncomingMessage message) {
    turnBytes += sizeof message.size + message.size;
    require(message.size <= 4096 && turnBytes <= 2 * shm::kRingBytes);
  };
  host.onBroken = [](Rank, Epoch, const std::string&) {};
  const std::string address = text(peerBoard.path(), ' ', peerHeap.path(), " 0");
  const auto connection = std::make_shared<shm::ShmConnection>(host, ownBoard, 1, kEpoch, address);

  while (!input.empty()) {
    const uint8_t action = input.byte() % 5;
    if (action == 0) postBytes(input, posted);
    if (action == 1) posted.consumed = input.number(boardIn(*ownBoard).outboxFor(1).written);
    if (action == 2) posted.epoch = input.number(kEpoch);
    if (action == 3) connection->send({std::string(input.byte(), 'x')});
    if (action == 4) postAndTakeBlock(input, posted, *connection);
    turnBytes = 0;
    connection->pump();
  }
}

}  // namespace hcomd::fuzz
