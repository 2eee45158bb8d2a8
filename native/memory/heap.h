#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <span>
#include <vector>

#include "memory/shared_file.h"

namespace hcomd {

// An offset in a rank's heap. It means the same to every process that maps the heap.
using Address = uint64_t;

class Heap;

// Zero-filled registered memory. Holding the shared_ptr pins it; the last holder frees it.
class Block {
 public:
  Block(std::shared_ptr<Heap> heap, Address address, uint64_t size);
  Block(const Block&) = delete;
  ~Block();

  Address address() const { return address_; }
  std::byte* data() const { return data_; }
  uint64_t size() const { return size_; }
  // Throws OUT_OF_RANGE.
  std::span<std::byte> range(uint64_t offset, uint64_t length) const;

 private:
  std::shared_ptr<Heap> heap_;
  Address address_;
  uint64_t size_;
  std::byte* data_;
};

// A rank's registered memory: one sparse memfd that peers on the same server map once, read-only.
// It is cut into equal arenas, the units that HCCL registers; a block may span neighbouring arenas.
// Thread-safe. Make it with std::make_shared.
class Heap : public std::enable_shared_from_this<Heap> {
 public:
  // HCCL registers at most 32 ranges, and one is kept for the device's landing pool.
  static constexpr size_t kMaxArenas = 31;
  // The heap starts with this many bytes that are never allocated, where peers find the shard directory.
  // It has room for 16 shards of each of 1,024 tables.
  static constexpr uint64_t kDirectoryBytes = 1 << 20;

  // `machineFreeBytes` lets the heap refuse what the machine lacks, before the kernel kills for it.
  explicit Heap(uint64_t limitBytes, std::function<uint64_t()> machineFreeBytes = nullptr);

  // Commits the pages, so it takes time in proportion to `bytes`. Throws OUT_OF_MEMORY.
  std::shared_ptr<Block> allocate(uint64_t bytes);

  const SharedFile& file() const { return file_; }
  std::span<std::byte> bytes() const { return file_.bytes(); }
  uint64_t limitBytes() const { return limitBytes_; }
  uint64_t usedBytes() const;
  // While it is allowed, up to twice the limit can be taken.
  void allowOverdraft(bool allowed) { overdraft_ = allowed; }

  // The arenas that blocks have reached so far, in order; the list only grows. Aligned to 2 MiB.
  std::vector<std::span<std::byte>> arenas() const;
  // From now on freed pages are zeroed instead of returned to the kernel, as a device that has
  // registered them would go on using the old ones.
  void keepPages();

 private:
  friend class Block;
  Address reserve(uint64_t bytes);
  void commit(Address begin, Address end);
  void zero(Address begin, Address end, bool discard);
  void free(Address address, uint64_t bytes);

  const uint64_t limitBytes_;
  const uint64_t arenaBytes_;
  const std::function<uint64_t()> machineFreeBytes_;
  SharedFile file_;

  mutable std::mutex mutex_;
  std::map<Address, uint64_t> freeRanges_;
  uint64_t usedBytes_ = 0;
  Address highWater_ = kDirectoryBytes;
  std::atomic<bool> overdraft_ = false;
  std::atomic<bool> keepPages_ = false;
};

}  // namespace hcomd
