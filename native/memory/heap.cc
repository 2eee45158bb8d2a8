#include "memory/heap.h"

#include <sys/mman.h>

#include <algorithm>
#include <cstring>

#include "error.h"

namespace hcomd {
namespace {

constexpr uint64_t kBlockAlignment = 256;
// Smaller blocks come and go with single requests, so they make no system call.
constexpr uint64_t kLargeBlockBytes = 256 << 10;
// Address space is free, and this much of it keeps fragmentation from refusing what the limit allows.
constexpr uint64_t kAddressSpaceFactor = 4;
// Left for the rest of the process. More would leave a small container no room for any table.
constexpr uint64_t kMachineReserveBytes = 64 << 20;

// Linux 5.14 and 6.1; older C libraries lack the names, and older kernels refuse them harmlessly.
constexpr int kPopulateWrite = 23;
constexpr int kCollapse = 25;

uint64_t footprint(uint64_t bytes) { return roundUp(std::max<uint64_t>(bytes, 1), kBlockAlignment); }

}  // namespace

Block::Block(std::shared_ptr<Heap> heap, Address address, uint64_t size)
    : heap_(std::move(heap)), address_(address), size_(size), data_(heap_->bytes().data() + address) {}

Block::~Block() { heap_->free(address_, footprint(size_)); }

std::span<std::byte> Block::range(uint64_t offset, uint64_t length) const {
  if (!fits(offset, length, size_)) {
    throw Error(code::kOutOfRange,
                text(length, " bytes at offset ", offset, " do not fit in ", size_, " bytes"));
  }
  return {data_ + offset, length};
}

Heap::Heap(uint64_t limitBytes, std::function<uint64_t()> machineFreeBytes)
    : limitBytes_(limitBytes),
      arenaBytes_(roundUp(limitBytes * kAddressSpaceFactor / kMaxArenas + 1, kHugePageBytes)),
      machineFreeBytes_(std::move(machineFreeBytes)),
      file_("hcomd-heap", arenaBytes_ * kMaxArenas),
      freeRanges_{{kDirectoryBytes, arenaBytes_ * kMaxArenas - kDirectoryBytes}} {}

std::shared_ptr<Block> Heap::allocate(uint64_t bytes) {
  auto block = std::make_shared<Block>(shared_from_this(), reserve(bytes), bytes);
  if (bytes >= kLargeBlockBytes) commit(block->address(), block->address() + bytes);
  return block;
}

Address Heap::reserve(uint64_t bytes) {
  const std::lock_guard lock(mutex_);
  const uint64_t mostBytes = overdraft_ ? 2 * limitBytes_ : limitBytes_;
  const uint64_t needed = footprint(std::min(bytes, mostBytes + 1));
  const auto range = std::find_if(freeRanges_.begin(), freeRanges_.end(),
                                  [&](const auto& free) { return free.second >= needed; });
  if (usedBytes_ + needed > mostBytes || range == freeRanges_.end()) {
    throw Error(code::kOutOfMemory, text(bytes, " more bytes do not fit: ", usedBytes_, " of ", limitBytes_,
                                         " are in use; drop a table or region, or raise --memory-limit"));
  }
  const auto [address, length] = *range;
  freeRanges_.erase(range);
  if (length > needed) freeRanges_.emplace(address + needed, length - needed);
  usedBytes_ += needed;
  highWater_ = std::max(highWater_, address + needed);
  return address;
}

// Asks for huge pages, which shared memory gets in no other way on most distributions. Without them a
// random row costs a TLB miss, and a peer's first read of each 4 KiB a page fault.
void Heap::commit(Address begin, Address end) {
  constexpr uint64_t kCheckEveryBytes = 16 * kHugePageBytes;
  const Address first = roundDown(begin, kHugePageBytes);
  for (Address page = first; page < end; page += kHugePageBytes) {
    // Checked all along the way, as the server's other ranks may be committing too.
    if (machineFreeBytes_ && (page - first) % kCheckEveryBytes == 0) {
      const uint64_t freeBytes = machineFreeBytes_();
      if (end - page + kMachineReserveBytes > freeBytes) {
        throw Error(code::kOutOfMemory,
                    text(end - begin, " more bytes do not fit: the machine or container has only ", freeBytes,
                         " free; drop a table or region, or add memory"));
      }
    }
    std::byte* start = bytes().data() + page;
    madvise(start, 1, kPopulateWrite);  // The kernel collapses only a range that has a page.
    if (madvise(start, kHugePageBytes, kCollapse) != 0) madvise(start, kHugePageBytes, kPopulateWrite);
  }
}

void Heap::zero(Address begin, Address end, bool discard) {
  const Address wholeBegin = discard ? std::min(roundUp(begin, kHugePageBytes), end) : end;
  const Address wholeEnd = std::max(roundDown(end, kHugePageBytes), wholeBegin);
  std::memset(bytes().data() + begin, 0, wholeBegin - begin);
  file_.discard(wholeBegin, wholeEnd - wholeBegin);
  std::memset(bytes().data() + wholeEnd, 0, end - wholeEnd);
}

void Heap::free(Address address, uint64_t bytes) {
  const bool discard = bytes >= kLargeBlockBytes && !keepPages_;
  zero(address, address + bytes, discard);

  const std::lock_guard lock(mutex_);
  usedBytes_ -= bytes;
  Address begin = address;
  Address end = address + bytes;
  auto next = freeRanges_.lower_bound(address);
  if (next != freeRanges_.end() && next->first == end) {
    end += next->second;
    next = freeRanges_.erase(next);
  }
  if (next != freeRanges_.begin() && std::prev(next)->first + std::prev(next)->second == begin) {
    begin = std::prev(next)->first;
  }
  freeRanges_[begin] = end - begin;

  // The pages at the block's two ends, if it was their last user.
  for (const Address edge : {address, address + bytes - 1}) {
    const Address page = roundDown(edge, kHugePageBytes);
    if (discard && !keepPages_ && page >= begin && page + kHugePageBytes <= end)
      file_.discard(page, kHugePageBytes);
  }
}

uint64_t Heap::usedBytes() const {
  const std::lock_guard lock(mutex_);
  return usedBytes_;
}

std::vector<std::span<std::byte>> Heap::arenas() const {
  const std::lock_guard lock(mutex_);
  std::vector<std::span<std::byte>> reached;
  for (Address start = 0; start < highWater_; start += arenaBytes_)
    reached.push_back(bytes().subspan(start, arenaBytes_));
  return reached;
}

void Heap::keepPages() { keepPages_ = true; }

}  // namespace hcomd
