#pragma once

#include <functional>
#include <string>
#include <vector>

#include "hccl/abi.h"

// CANN is built with the old libstdc++ string. Its symbols are unmangled, so the new one would link and
// crash.
static_assert(sizeof(std::string) == sizeof(void*), "define _GLIBCXX_USE_CXX11_ABI as 0 before any include");

namespace hcomd::cann {

using EnqueueRemoteAccess = Result(const std::string& type, const std::vector<RemoteAccessItem>& items,
                                   std::function<void(Result)> done);

}  // namespace hcomd::cann
