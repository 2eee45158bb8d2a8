#pragma once

#include <set>

#include "remote_memory.h"

namespace standin {

// Where a member's NPU is.
struct Seat {
  uint64_t machine, superPod, device;
};

// Device addresses that HCCL's own streams may touch, until the work has ended or its communicator is
// destroyed. An abort reaches only the caller's stream.
struct SideWork {
  std::vector<const void*> buffers;
  std::atomic<bool> ended = false;
};

struct Communicator {
  struct OneSidedPeer {
    std::shared_ptr<Registry> registered = std::make_shared<Registry>();
    Registry enabled;
    std::unique_ptr<RemoteLink> link;
  };

  // Checks the handle, and that the calling thread is the one that submits to its device.
  static std::shared_ptr<Communicator> of(Comm comm);

  std::shared_ptr<SideWork> beginSideWork(std::vector<const void*> buffers);
  bool isOnOneMachine() const;
  // Blocks the calling thread until the peers are in such a call too, or for HCCL_CONNECT_TIMEOUT.
  void meetInCall(const std::vector<uint32_t>& peers) const;

  // `meeting` is the same on all members, and on no other communicator.
  std::string meeting;
  std::string name;
  int device;
  uint32_t size;
  uint32_t self;
  bool fromRankTable;
  uint64_t bufferBytes;
  std::shared_ptr<void> network;
  // For queued work, and for the calling threads.
  Mesh mesh, callers;
  std::vector<Seat> seats;
  // The calls whose links have been built.
  std::set<std::string> linked;
  std::atomic<Result> asyncError = Result::kSuccess;
  // The last call that queued work.
  Call lastCall;
  std::map<uint32_t, OneSidedPeer> oneSided;
  std::vector<std::shared_ptr<SideWork>> sideWork;
};

// The device's port for HCCL. Only A2 and A3 have more than one, and only for communicators from root info.
std::shared_ptr<void> claimNetwork(bool fromRankTable);
// Refuses a table that gives this rank another device than the thread's.
void requireOwnDevice(const RankTable& table, uint32_t rank);

// Refuses a thread other than the first that submitted to HCCL on this device.
void requireSubmitter();

}  // namespace standin
