// Device memory, pinned host memory and copies.
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <map>
#include <mutex>

#include "runtime.h"

namespace standin {
namespace {

constexpr uint64_t kDeviceBytes = 4ULL << 30;
constexpr int kHost = -1;

struct Allocation {
  // For the device, a second mapping: the one that the caller is given has no access.
  Bytes bytes;
  int device;
  bool imported = false;
};

struct Runtime {
  std::mutex mutex;
  std::map<uintptr_t, Allocation> allocations;
  std::array<uint64_t, kDevices> usedBytes{};
};

Runtime& runtime() { return immortal<Runtime>(); }

void* map(uint64_t bytes, int access) {
  return mmap(nullptr, bytes, access, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
}

// From `pointer` to the end of its allocation; empty if it has none.
Allocation from(const void* pointer) {
  const auto address = reinterpret_cast<uintptr_t>(pointer);
  const std::lock_guard lock(runtime().mutex);
  auto found = runtime().allocations.upper_bound(address);
  if (found == runtime().allocations.begin()) return {{}, kHost};
  const auto& [start, allocation] = *--found;
  if (address - start >= allocation.bytes.size()) return {{}, kHost};
  return {allocation.bytes.subspan(address - start), allocation.device, allocation.imported};
}

AclResult allocate(void** pointer, size_t bytes, int device) {
  require(bytes > 0, kAclInvalidParameter, "an allocation is empty");
  Call::current().context->requireUnharmed();
  const std::lock_guard lock(runtime().mutex);
  if (device != kHost) {
    if (bytes > kDeviceBytes - runtime().usedBytes[device])
      throw Refusal(kAclAllocation, "the device is full");
    runtime().usedBytes[device] += bytes;
  }
  auto* data = static_cast<std::byte*>(map(bytes, PROT_READ | PROT_WRITE));
  std::memset(data, 0xa5, std::min<size_t>(bytes, 1 << 16));
  *pointer = device == kHost ? data : map(bytes, PROT_NONE);
  runtime().allocations[reinterpret_cast<uintptr_t>(*pointer)] = {{data, bytes}, device};
  return 0;
}

AclResult deallocate(void* pointer, int device) {
  const std::lock_guard lock(runtime().mutex);
  const auto freed = runtime().allocations.extract(reinterpret_cast<uintptr_t>(pointer));
  require(freed && freed.mapped().device == device && !freed.mapped().imported, kAclInvalidParameter,
          "the pointer is no such allocation");
  const Bytes bytes = freed.mapped().bytes;
  munmap(bytes.data(), bytes.size());
  if (device == kHost) return 0;
  // The device's addresses stay reserved, so that a stale pointer is never valid again.
  runtime().usedBytes[device] -= bytes.size();
  return 0;
}

std::byte* side(const void* pointer, size_t bytes, bool onDevice, bool asynchronous) {
  if (const Allocation found = from(pointer);
      !asynchronous && found.imported && found.device != requireContext())
    throw Refusal(kAclInvalidParameter, "the host cannot copy what was imported from another device");
  if (onDevice) return behind(pointer, bytes).data();
  require(!isDevicePointer(pointer), kAclInvalidParameter, "a copy's kind says host for a device pointer");
  require(!asynchronous || from(pointer).bytes.size() >= bytes, kAclInvalidParameter,
          "an asynchronous copy needs pinned host memory");
  return static_cast<std::byte*>(const_cast<void*>(pointer));
}

// Only on request, as one transfer makes thousands.
void traceCopy(CopyKind kind, size_t bytes) {
  if (variable("CANN_STANDIN_TRACE_COPIES").empty()) return;
  trace(text("\"throughHost\":", kind == CopyKind::kDeviceToDevice ? "false" : "true", ",\"bytes\":", bytes));
}

// Checks a copy, and gives the function that makes it.
std::function<void()> checkedCopy(void* to, size_t room, const void* source, size_t bytes, CopyKind kind,
                                  bool asynchronous) {
  require(bytes > 0 && bytes <= room, kAclInvalidParameter, "a copy is empty or longer than its target");
  const uintptr_t bits = reinterpret_cast<uintptr_t>(to) | reinterpret_cast<uintptr_t>(source);
  require(bits % kCopyAlignment == 0 || (!asynchronous && kind != CopyKind::kDeviceToDevice), kAclUnaligned,
          "a copy's addresses are not aligned to 64 bytes");
  const auto target = [=] { return side(to, bytes, kind != CopyKind::kDeviceToHost, asynchronous); };
  const auto origin = [=] { return side(source, bytes, kind != CopyKind::kHostToDevice, asynchronous); };
  target();
  origin();
  return [=] { std::memmove(target(), origin(), bytes); };
}

}  // namespace

bool isDevicePointer(const void* pointer) { return from(pointer).device != kHost; }

Bytes behind(const void* devicePointer, uint64_t bytes) {
  const int device = requireContext();
  if (bytes == 0) return {};
  const Allocation found = from(devicePointer);
  require(found.device == device && bytes <= found.bytes.size(), kAclInvalidParameter,
          "a range is not inside one allocation of this device");
  return found.bytes.first(bytes);
}

bool hasDeviceAllocations() {
  const int device = requireContext();
  const std::lock_guard lock(runtime().mutex);
  return runtime().usedBytes[device] > 0;
}

void* adoptImport(Bytes bytes, int owner) {
  void* pointer = map(bytes.size(), PROT_NONE);
  const std::lock_guard lock(runtime().mutex);
  runtime().allocations[reinterpret_cast<uintptr_t>(pointer)] = {bytes, owner, true};
  return pointer;
}

void dropImport(void* pointer) {
  const std::lock_guard lock(runtime().mutex);
  const Bytes bytes = runtime().allocations.extract(reinterpret_cast<uintptr_t>(pointer)).mapped().bytes;
  munmap(bytes.data(), bytes.size());
}

bool isImported(const void* pointer) { return from(pointer).imported; }

AclResult aclrtMemGetAddressRange(void* pointer, void** start, size_t* bytes) {
  require(isDevicePointer(pointer), kAclInvalidParameter, "the pointer is no such allocation");
  const std::lock_guard lock(runtime().mutex);
  const auto& [address, allocation] =
      *--runtime().allocations.upper_bound(reinterpret_cast<uintptr_t>(pointer));
  *start = reinterpret_cast<void*>(address);
  *bytes = allocation.bytes.size();
  return 0;
}

AclResult aclrtMalloc(void** pointer, size_t bytes, MallocPolicy) {
  allocate(pointer, bytes, requireContext());
  trace(text("\"address\":", reinterpret_cast<uintptr_t>(*pointer), ",\"bytes\":", bytes));
  return 0;
}

AclResult aclrtFree(void* pointer) {
  trace(text("\"address\":", reinterpret_cast<uintptr_t>(pointer)));
  expect(!isExported(pointer), "memory is freed before its key is closed");
  expect(!isInUseByHccl(pointer, from(pointer).bytes.size()),
         "memory is freed before the communicator whose aborted work uses it");
  return deallocate(pointer, requireContext());
}

AclResult aclrtMallocHost(void** pointer, size_t bytes) {
  requireContext();
  return allocate(pointer, bytes, kHost);
}

AclResult aclrtFreeHost(void* pointer) { return deallocate(pointer, kHost); }

AclResult aclrtMemset(void* pointer, size_t room, int32_t value, size_t bytes) {
  require(bytes <= room, kAclInvalidParameter, "a fill is longer than its target");
  const Bytes target = behind(pointer, bytes);
  // Whole pages are zeroed by dropping them, so that memory which a test never uses costs nothing.
  const size_t pageBytes = getpagesize();
  const bool drops = value == 0 && !isImported(pointer) && !isExported(pointer) &&
                     reinterpret_cast<uintptr_t>(target.data()) % pageBytes == 0;
  const size_t dropped = drops ? bytes / pageBytes * pageBytes : 0;
  madvise(target.data(), dropped, MADV_DONTNEED);
  std::memset(target.data() + dropped, value, bytes - dropped);
  return 0;
}

AclResult aclrtMemcpy(void* to, size_t room, const void* source, size_t bytes, CopyKind kind) {
  requireContext();
  Call::current().context->requireUnharmed();
  checkedCopy(to, room, source, bytes, kind, false)();
  traceCopy(kind, bytes);
  return 0;
}

AclResult aclrtMemcpyAsync(void* to, size_t room, const void* source, size_t bytes, CopyKind kind,
                           Stream stream) {
  enqueue(stream, [copy = checkedCopy(to, room, source, bytes, kind, true)](const Aborted&) { copy(); });
  traceCopy(kind, bytes);
  return 0;
}

}  // namespace standin
