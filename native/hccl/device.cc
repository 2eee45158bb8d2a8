#include "hccl/device.h"

#include <algorithm>
#include <cstring>

namespace hcomd::hccl {

Device::Device(Library opened, int32_t id) : library(std::move(opened)), imports(*this) {
  uint32_t count = 0;
  HCOMD_CALL(library, aclrtGetDeviceCount, &count);
  if (static_cast<uint32_t>(id) >= count) {
    throw Error(code::kEngineError,
                text("this rank needs device ", id, ", and CANN sees ", count,
                     " devices; check npu-smi info, ASCEND_RT_VISIBLE_DEVICES and the number of ranks"));
  }
  HCOMD_CALL(library, aclrtSetDevice, id);
  // HCCL's own threads queue work on our streams, and they have the default context.
  HCOMD_CALL(library, aclrtGetCurrentContext, &context_);
}

void Device::bindThread() const { library.aclrtSetCurrentContext(context_); }

std::shared_ptr<Memory> Device::own(Memory memory) const {
  return {new Memory(memory), [this](const Memory* owned) {
            bindThread();
            (owned->onDevice ? library.aclrtFree : library.aclrtFreeHost)(pointerTo(*owned));
            delete owned;
          }};
}

std::shared_ptr<Memory> Device::allocate(uint64_t bytes) const {
  // ACL refuses to allocate nothing.
  const uint64_t allocated = std::max<uint64_t>(bytes, 1);
  void* address = nullptr;
  HCOMD_CALL(library, aclrtMalloc, &address, allocated, cann::MallocPolicy::kHugeFirst);
  auto memory = own({reinterpret_cast<uintptr_t>(address), bytes, true});
  HCOMD_CALL(library, aclrtMemset, address, allocated, 0, allocated);
  return memory;
}

std::shared_ptr<Memory> Device::allocatePinned(uint64_t bytes) const {
  void* address = nullptr;
  HCOMD_CALL(library, aclrtMallocHost, &address, bytes);
  return own({reinterpret_cast<uintptr_t>(address), bytes, false});
}

void Device::copyNow(const Memory& to, const Memory& from) const {
  if (from.bytes == 0) return;
  if (!to.onDevice && !from.onDevice) {
    std::memcpy(to.data(), from.data(), from.bytes);
    return;
  }
  const auto kind = to.onDevice ? cann::CopyKind::kHostToDevice : cann::CopyKind::kDeviceToHost;
  HCOMD_CALL(library, aclrtMemcpy, pointerTo(to), to.bytes, pointerTo(from), from.bytes, kind);
}

}  // namespace hcomd::hccl
