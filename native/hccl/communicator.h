#pragma once

#include <string>

#include "hccl/library.h"

namespace hcomd::hccl {

// How one member makes a communicator. All members make it at the same time, with the same name and options.
struct CommunicatorSpec {
  std::string name;
  uint32_t size = 0;
  uint32_t self = 0;
  // The path of a rank table that lists just the members. If it is empty, `rootInfo` is used.
  std::string rankTable;
  cann::RootInfo rootInfo{};

  uint32_t bufferMiB = cann::CommConfig::kUnset;
  uint32_t deterministic = cann::CommConfig::kUnset;
  uint32_t trafficClass = cann::CommConfig::kUnset;
  uint32_t serviceLevel = cann::CommConfig::kUnset;
  std::string algorithm;
};

// Whether this CANN reads `algorithm`; an older one would ignore it.
bool readsAlgorithm(const Library& library);

// Submitting thread only. It blocks until every member has come, or until HCCL_CONNECT_TIMEOUT.
cann::Comm createCommunicator(const Library& library, const CommunicatorSpec& spec);

}  // namespace hcomd::hccl
