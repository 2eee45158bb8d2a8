#pragma once

#include <functional>
#include <vector>

#include "hccl/abi.h"

namespace hcomd::cann {

// HcomExecEnqueueRemoteAccess, for callers built with today's std::string. `done` runs on a library thread.
Result enqueueRemoteAccess(const Functions& cann, const char* type,
                           const std::vector<RemoteAccessItem>& items, std::function<void(Result)> done);

}  // namespace hcomd::cann
