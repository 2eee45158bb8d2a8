#pragma once

#include <map>
#include <optional>

#include "binding/calls.h"
#include "binding/values.h"
#include "hccl/communicator.h"
#include "hccl/hcom_access.h"
#include "hccl/one_sided_access.h"

namespace hcomd::binding {

// This process's NPU. It is never destroyed, as a thread that is stuck inside CANN could not be joined.
struct BoundDevice {
  // Throws unless `openDevice` has succeeded.
  static BoundDevice& get();

  BoundDevice(const hccl::Library& library, int32_t id, uint64_t chunkBytes);

  const hccl::Device device;

  // Makes every call into HCCL, which wants them from one thread, and owns the members down to `copier`.
  Workers submitter{1};
  hccl::Pipeline jobs;
  std::map<std::string, cann::Comm> communicators;
  std::optional<hccl::HcomAccess> hcom;
  std::map<Rank, std::unique_ptr<hccl::OneSidedAccess>> oneSided;

  // Allocates and copies, so that regions can be read and written while a collective waits for its peers.
  Workers copier{1};
  hccl::Pipeline copies;
};

// For `work` that gives no result.
template <typename Work>
Napi::Value submit(const Arguments& arguments, Work work) {
  BoundDevice& bound = BoundDevice::get();
  return runOn(bound.submitter, arguments, [&bound, work = std::move(work)]() -> Finish {
    work(bound);
    return finishWithNothing;
  });
}

// From CommunicatorSpec in src/base/addon/hccl.ts.
hccl::CommunicatorSpec toCommunicatorSpec(Napi::Value value);

}  // namespace hcomd::binding
