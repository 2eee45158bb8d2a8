#include "hccl/communicator.h"

#include "error.h"

namespace hcomd::hccl {

bool readsAlgorithm(const Library& library) {
  return library.HcclGetCommConfigCapability() > cann::CommConfig::kAlgorithmCapability;
}

cann::Comm createCommunicator(const Library& library, const CommunicatorSpec& spec) {
  cann::CommConfig config;
  config.bufferMiB = spec.bufferMiB;
  config.deterministic = spec.deterministic;
  config.trafficClass = spec.trafficClass;
  config.serviceLevel = spec.serviceLevel;
  spec.algorithm.copy(config.algorithm, sizeof config.algorithm - 1);

  cann::Comm comm = nullptr;
  if (spec.rankTable.empty()) {
    // With no name it takes the root info's id, without which CANN 8 never frees the root's listener.
    HCOMD_CALL(library, HcclCommInitRootInfoConfig, spec.size, &spec.rootInfo, spec.self, &config, &comm);
  } else {
    spec.name.copy(config.name, sizeof config.name - 1);
    HCOMD_CALL(library, HcclCommInitClusterInfoConfig, spec.rankTable.c_str(), spec.self, &config, &comm);
  }
  return comm;
}

}  // namespace hcomd::hccl
