#include "hccl/sharing.h"

#include <algorithm>
#include <array>

#include "hccl/device.h"

namespace hcomd::hccl {
namespace {

// CANN's own message names the key, so it is taken and dropped, lest the thread's next error carry it.
bool succeededInSecret(const Library& library, cann::AclResult result) {
  if (result != 0) library.aclGetRecentErrMsg();
  return result == 0;
}

void checkInSecret(const Library& library, cann::AclResult result, const char* call, const char* code,
                   const char* remedy) {
  if (succeededInSecret(library, result)) return;
  const bool lacks = result == cann::kAclNotSupported;
  Error error(
      lacks ? code::kUnsupported : code,
      text(call, " failed with ", result, "; ", lacks ? "this driver cannot share device memory" : remedy));
  error.hcclResult = result;
  throw error;
}

void requireSharing(const Library& library) {
  if (library.hasSharing()) return;
  throw Error(code::kUnsupported,
              text("CANN ", library.version(),
                   " cannot share device memory by key; /v1/device lists the calls that it lacks"));
}

}  // namespace

Memory Imports::openKey(const std::string& key) const {
  const Library& library = device_.library;
  requireSharing(library);
  void* address = nullptr;
  checkInSecret(library, library.aclrtIpcMemImportByKey(&address, key.c_str(), 0), "aclrtIpcMemImportByKey",
                code::kInvalidRequest,
                "the key must be one that a live process on this rank's machine has exported to any process");
  try {
    // A task that strays would fail the whole context, so the size and the device are checked without one.
    void* start = nullptr;
    size_t bytes = 0;
    checkInSecret(library, library.aclrtMemGetAddressRange(address, &start, &bytes),
                  "aclrtMemGetAddressRange", code::kUnsupported,
                  "this CANN does not tell the size of imported memory");
    std::byte first{};
    checkInSecret(library, library.aclrtMemcpy(&first, 1, address, 1, cann::CopyKind::kDeviceToHost),
                  "aclrtMemcpy", code::kInvalidRequest,
                  "the memory must be on this rank's own NPU, which /v1/device names");
    const auto at = reinterpret_cast<uintptr_t>(address);
    return {at, bytes - (at - reinterpret_cast<uintptr_t>(start)), true};
  } catch (const Error&) {
    closeKey(device_, key);
    throw;
  }
}

Imported Imports::open(const std::string& key, uint64_t offset, uint64_t bytes) {
  Memory whole;
  {
    const std::lock_guard lock(mutex_);
    auto found = byKey_.find(key);
    if (found == byKey_.end()) found = byKey_.emplace(key, Allocation{openKey(key)}).first;
    found->second.users++;
    whole = found->second.memory;
  }
  auto returned = std::make_shared<std::atomic<bool>>(false);
  const std::shared_ptr<Memory> memory(new Memory(whole), [this, key, returned](const Memory* owned) {
    leave(key);
    *returned = true;
    delete owned;
  });
  *memory = whole.part(offset, bytes);
  return {memory, returned};
}

void Imports::leave(const std::string& key) {
  const std::lock_guard lock(mutex_);
  if (--byKey_.at(key).users > 0) return;
  device_.bindThread();
  closeKey(device_, key);
  byKey_.erase(key);
}

bool Imports::holds(const Memory& memory) const {
  const std::lock_guard lock(mutex_);
  return std::ranges::any_of(byKey_, [&](const auto& entry) {
    return memory.address - entry.second.memory.address < entry.second.memory.bytes;
  });
}

std::string exportKey(const Device& device, const Memory& memory) {
  const Library& library = device.library;
  requireSharing(library);
  std::array<char, cann::kExportKeyBytes + 1> key{};
  checkInSecret(library,
                library.aclrtIpcMemGetExportKey(pointerTo(memory), memory.bytes, key.data(),
                                                cann::kExportKeyBytes, cann::kExportToAnyProcess),
                "aclrtIpcMemGetExportKey", code::kEngineError, "check that the driver matches CANN");
  return key.data();
}

bool closeKey(const Device& device, const std::string& key) {
  return succeededInSecret(device.library, device.library.aclrtIpcMemClose(key.c_str()));
}

}  // namespace hcomd::hccl
