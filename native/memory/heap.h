#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <vector>

#include "error.h"
#include "memory/shared_file.h"

namespace hcomd {

// An offset in a rank's heap. It means the same to every process that maps the heap.
using Address = uint64_t;

class Heap;

// Zero-filled memory that counts against the limit. Holding the shared_ptr pins it; the last holder frees it.
// It is a range of the heap or a segment: a file of its own, which may be handed to clients and is never
// reused.
class Block {
 public:
  Block(std::shared_ptr<Heap> heap, Address address, uint64_t size);
  Block(std::shared_ptr<Heap> heap, std::unique_ptr<SharedFile> segment, uint64_t size);
  Block(const Block&) = delete;
  ~Block();

  // Zero for a segment.
  Address address() const { return address_; }
  // Null in the heap.
  const SharedFile* segment() const { return segment_.get(); }
  std::byte* data() const { return data_; }
  uint64_t size() const { return size_; }
  // Throws OUT_OF_RANGE.
  std::span<std::byte> range(uint64_t offset, uint64_t length) const;
  // Before a segment is given pages: throws OUT_OF_MEMORY if the machine lacks room for all from `offset` on.
  void requireFreeMemory(uint64_t offset) const;

 private:
  std::shared_ptr<Heap> heap_;
  std::unique_ptr<SharedFile> segment_;
  Address address_ = 0;
  uint64_t size_;
  std::byte* data_;
};

// Where another rank of the server finds some of this rank's bytes.
struct Whereabouts {
  // All zeros for the heap.
  FileIdentity segment;
  uint64_t offset = 0;
};

// A rank's registered memory: one sparse memfd that peers on the same server map once, read-only.
// It is cut into equal arenas, the units that HCCL registers; a block may span neighbouring arenas.
// Thread-safe. Make it with std::make_shared.
class Heap : public std::enable_shared_from_this<Heap> {
 public:
  // HCCL registers at most 32 ranges, and one is kept for the device's landing pool.
  static constexpr size_t kMaxArenas = 31;
  // The heap starts with this many bytes that are never allocated, where peers find the shard directory.
  // It has room for 16 copies of each of 1,024 tables.
  static constexpr uint64_t kDirectoryBytes = 1 << 20;

  // `machineFreeBytes` lets the heap refuse what the machine lacks, before the kernel kills for it.
  explicit Heap(uint64_t limitBytes, std::function<uint64_t()> machineFreeBytes = nullptr);

  // Commits the pages, so it takes time in proportion to `bytes`. Throws OUT_OF_MEMORY.
  std::shared_ptr<Block> allocate(uint64_t bytes);

  // With no pages yet. Throws OUT_OF_MEMORY.
  std::shared_ptr<Block> createSegment(uint64_t bytes);
  // Another rank's segment, which then counts here too, as either may be the last to hold it. Throws
  // OUT_OF_MEMORY, and NOT_FOUND if `path` no longer leads to it.
  std::shared_ptr<Block> shareSegment(const std::string& path, uint64_t inode);
  // Nothing if the bytes are in neither the heap nor one segment.
  std::optional<Whereabouts> find(std::span<const std::byte> bytes) const;

  const SharedFile& file() const { return file_; }
  std::span<std::byte> bytes() const { return file_.bytes(); }
  uint64_t limitBytes() const { return limitBytes_; }
  uint64_t usedBytes() const;
  // While it is allowed, up to twice the limit can be taken.
  void allowOverdraft(bool allowed) { overdraft_ = allowed; }

  // The arenas that blocks have reached so far, in order; the list only grows. Aligned to 2 MiB.
  std::vector<std::span<std::byte>> arenas() const;
  // While the result lives, freed pages are zeroed instead of returned to the kernel, as a device that has
  // registered them would go on using the old ones.
  std::shared_ptr<void> keepPages();

 private:
  friend class Block;
  Address reserve(uint64_t bytes);
  uint64_t requireRoom(uint64_t bytes) const;
  Error pastLimit(uint64_t bytes) const;
  void requireFreeMemory(uint64_t bytes) const;
  void commit(Address begin, Address end);
  std::shared_ptr<Block> adopt(std::unique_ptr<SharedFile> segment, uint64_t bytes);
  void forget(const SharedFile& segment);
  void free(Address address, uint64_t bytes, bool written);

  const uint64_t limitBytes_;
  const uint64_t arenaBytes_;
  const std::function<uint64_t()> machineFreeBytes_;
  SharedFile file_;

  mutable std::mutex mutex_;
  std::map<Address, uint64_t> freeRanges_;
  // By where they are mapped.
  std::map<const std::byte*, const SharedFile*> segments_;
  uint64_t usedBytes_ = 0;
  // How much was in use when the machine was last found to have room.
  std::atomic<uint64_t> checkedBytes_ = 0;
  Address highWater_ = kDirectoryBytes;
  std::atomic<bool> overdraft_ = false;
  std::atomic<size_t> pageKeepers_ = 0;
};

}  // namespace hcomd
