#pragma once

#include <set>

#include "remote_memory.h"

namespace standin {

struct Communicator {
  struct OneSidedPeer {
    std::shared_ptr<Registry> registered = std::make_shared<Registry>();
    Registry enabled;
    std::unique_ptr<RemoteLink> link;
  };

  // Checks the handle, and that the calling thread is the one that submits to its device.
  static std::shared_ptr<Communicator> of(Comm comm);

  // `meeting` is the same on all members, and on no other communicator.
  std::string meeting;
  std::string name;
  int device;
  uint32_t size;
  uint32_t self;
  bool fromRankTable;
  Mesh mesh;
  // The last call that queued work.
  Call lastCall;
  std::map<uint32_t, OneSidedPeer> oneSided;
};

// Refuses a thread other than the first that submitted to HCCL on this device.
void requireSubmitter();

}  // namespace standin
