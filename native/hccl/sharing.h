#pragma once

#include <atomic>
#include <map>
#include <memory>
#include <mutex>
#include <string>

#include "collectives/operation.h"

// Device memory that two processes share. Whoever has its key can read and write it, so no error gives the
// key.
namespace hcomd::hccl {

class Device;

struct Imported {
  std::shared_ptr<Memory> memory;
  // Set once the last holder has dropped `memory`, and its key is closed unless another import needs it.
  std::shared_ptr<std::atomic<bool>> returned;
};

// Other processes' memory on this device. A key is opened once, as many tensors lie in one allocation.
// Thread-safe.
class Imports {
 public:
  explicit Imports(const Device& device) : device_(device) {}

  // Throws INVALID_REQUEST for a key that is not of this device, OUT_OF_RANGE or UNSUPPORTED.
  Imported open(const std::string& key, uint64_t offset, uint64_t bytes);
  bool holds(const Memory& memory) const;

 private:
  struct Allocation {
    Memory memory;
    size_t users = 0;
  };

  Memory openKey(const std::string& key) const;
  void leave(const std::string& key);

  const Device& device_;
  mutable std::mutex mutex_;
  std::map<std::string, Allocation> byKey_;
};

// What a worker does. `memory` is a whole allocation, and is freed only after `closeKey`.
std::string exportKey(const Device& device, const Memory& memory);
// Whether it succeeded. The importers close a key first, and then its exporter.
bool closeKey(const Device& device, const std::string& key);

}  // namespace hcomd::hccl
