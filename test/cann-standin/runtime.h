#pragma once

#include <atomic>
#include <functional>
#include <memory>
#include <span>

#include "calls.h"

// What ACL gives the rest of the stand-in: contexts, device memory and streams.
namespace standin {

using Bytes = std::span<std::byte>;

inline constexpr int32_t kDevices = 16;
inline constexpr AclResult kTaskFailed = 507018;

struct DeviceContext {
  // Throws once a task has failed in stop mode. Nothing clears that.
  void requireUnharmed() const {
    if (failed) throw Refusal(kTaskFailed, "a task of this context has failed");
  }

  int device = -1;
  std::atomic<bool> stopsOnFailure = false;
  std::atomic<bool> failed = false;
};

// The physical id of the device of this thread's context.
int requireContext();
// The one that a thread gets by setting the device, as HCCL's own threads do.
DeviceContext& defaultContext();
void enter(DeviceContext& context);

// What lies behind a range of this thread's device. Queued work asks when it runs, so that it notices memory
// that was freed meanwhile.
Bytes behind(const void* devicePointer, uint64_t bytes);
bool isDevicePointer(const void* pointer);
bool hasDeviceAllocations();

// Another process's memory, which `bytes` maps, on the device `owner`. Gives its device pointer.
void* adoptImport(Bytes bytes, int owner);
void dropImport(void* pointer);
bool isImported(const void* pointer);
// Whether the allocation that starts here has a key that is not closed.
bool isExported(const void* pointer);
// Whether HCCL's own streams may still touch any of these device addresses.
bool isInUseByHccl(const void* pointer, uint64_t bytes);

// Set when a stream is aborted; work that waits must watch it.
using Aborted = std::atomic<bool>;
DeviceContext& contextOf(Stream stream);
void enqueue(Stream stream, std::function<void(const Aborted&)> work);

}  // namespace standin
