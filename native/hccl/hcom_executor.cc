// The one file built with the old string ABI. No std::string, nor anything that holds one, may cross its
// edge.
#undef _GLIBCXX_USE_CXX11_ABI
#define _GLIBCXX_USE_CXX11_ABI 0

#include "hccl/hcom_executor.h"

#include <utility>

#include "hccl/hcom_executor_abi.h"

namespace hcomd::cann {

Result enqueueRemoteAccess(const Functions& cann, const char* type,
                           const std::vector<RemoteAccessItem>& items, std::function<void(Result)> done) {
  return reinterpret_cast<EnqueueRemoteAccess*>(cann.HcomExecEnqueueRemoteAccess)(type, items,
                                                                                  std::move(done));
}

}  // namespace hcomd::cann
