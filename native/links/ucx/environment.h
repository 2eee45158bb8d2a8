#pragma once

#include <cstdlib>
#include <string>

#include "links/ucx/frame.h"

namespace hcomd::ucx {

// The settings that UCX takes only from the environment. Call it before any other thread may read that, as
// CANN's do: glibc frees the list of variables as it adds one.
inline void prepareEnvironment(const std::string& hostAddress) {
  // Otherwise UCX takes over signals and patches libc's memory calls as it loads, and V8 needs both.
  setenv("UCX_ERROR_SIGNALS", "", 1);
  setenv("UCX_DEBUG_SIGNO", "0", 1);
  setenv("UCX_MEM_EVENTS", "no", 1);
  setenv("UCX_LOG_FILE", "stderr", 0);

  // UCX versions disagree on how ucp_config_modify names a transport's settings, but not on the variables.
  // One segment holds a whole frame, so that UCX neither splits nor reassembles it.
  const std::string segmentBytes = std::to_string(kFrameDataBytes + 4 * kFramePrefixBytes);
  setenv("UCX_TCP_TX_SEG_SIZE", segmentBytes.c_str(), 1);
  setenv("UCX_TCP_RX_SEG_SIZE", segmentBytes.c_str(), 1);
  // A blocking connect to a peer that is cut off would stall all the others.
  setenv("UCX_TCP_CONN_NB", "y", 1);
  setenv("UCX_TCP_AF_PRIO", hostAddress.find(':') != std::string::npos ? "inet6" : "inet", 1);
  // A restarted rank may need the same port again, when UCX_TCP_PORT_RANGE is narrow.
  setenv("UCX_TCP_CM_REUSEADDR", "y", 0);
}

}  // namespace hcomd::ucx
