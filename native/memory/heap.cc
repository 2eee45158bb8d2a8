#include "memory/heap.h"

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
// Small blocks look at the machine's free memory each time they have added up to this much more.
constexpr uint64_t kUncheckedBytes = 8 << 20;

uint64_t footprint(uint64_t bytes) { return roundUp(std::max<uint64_t>(bytes, 1), kBlockAlignment); }

}  // namespace

Block::Block(std::shared_ptr<Heap> heap, Address address, uint64_t size)
    : heap_(std::move(heap)), address_(address), size_(size), data_(heap_->bytes().data() + address) {}

Block::Block(std::shared_ptr<Heap> heap, std::unique_ptr<SharedFile> segment, uint64_t size)
    : heap_(std::move(heap)), segment_(std::move(segment)), size_(size), data_(segment_->bytes().data()) {}

Block::~Block() {
  if (segment_) {
    heap_->forget(*segment_);
  } else {
    heap_->free(address_, footprint(size_), true);
  }
}

void Block::requireFreeMemory(uint64_t offset) const { heap_->requireFreeMemory(size_ - offset); }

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
  const Address address = reserve(bytes);
  try {
    if (bytes >= kLargeBlockBytes) commit(address, address + bytes);
    if (const uint64_t used = usedBytes(); used > checkedBytes_ + kUncheckedBytes) {
      if (bytes < kLargeBlockBytes) requireFreeMemory(bytes);
      checkedBytes_ = used;
    }
  } catch (const Error&) {
    // Zeroing it would take the very pages that the machine lacks.
    free(address, footprint(bytes), false);
    throw;
  }
  return std::make_shared<Block>(shared_from_this(), address, bytes);
}

std::shared_ptr<Block> Heap::createSegment(uint64_t bytes) {
  {
    const std::lock_guard lock(mutex_);
    requireRoom(bytes);
  }
  // An empty file cannot be mapped.
  return adopt(std::make_unique<SharedFile>("hcomd-segment", std::max<uint64_t>(bytes, 1)), bytes);
}

std::shared_ptr<Block> Heap::shareSegment(const std::string& path, uint64_t inode) {
  std::unique_ptr<SharedFile> segment = SharedFile::openIf(path, inode);
  if (!segment) throw Error(code::kNotFound, "the rank that had this memory has let go of it");
  const uint64_t bytes = segment->bytes().size();
  return adopt(std::move(segment), bytes);
}

std::shared_ptr<Block> Heap::adopt(std::unique_ptr<SharedFile> segment, uint64_t bytes) {
  const std::lock_guard lock(mutex_);
  usedBytes_ += requireRoom(bytes);
  segments_.emplace(segment->bytes().data(), segment.get());
  return std::make_shared<Block>(shared_from_this(), std::move(segment), bytes);
}

void Heap::forget(const SharedFile& segment) {
  const std::lock_guard lock(mutex_);
  usedBytes_ -= footprint(segment.bytes().size());
  segments_.erase(segment.bytes().data());
}

std::optional<Whereabouts> Heap::find(std::span<const std::byte> bytes) const {
  const auto offsetIn = [&](const SharedFile& file) -> std::optional<uint64_t> {
    const uint64_t offset =
        reinterpret_cast<uintptr_t>(bytes.data()) - reinterpret_cast<uintptr_t>(file.bytes().data());
    return fits(offset, bytes.size(), file.bytes().size()) ? std::optional(offset) : std::nullopt;
  };
  if (const auto offset = offsetIn(file_)) return Whereabouts{{}, *offset};
  const std::lock_guard lock(mutex_);
  const auto next = segments_.upper_bound(bytes.data());
  if (next == segments_.begin()) return std::nullopt;
  const SharedFile& segment = *std::prev(next)->second;
  if (const auto offset = offsetIn(segment)) return Whereabouts{segment.identity(), *offset};
  return std::nullopt;
}

// With the mutex held. Gives what the bytes will count as.
uint64_t Heap::requireRoom(uint64_t bytes) const {
  const uint64_t mostBytes = overdraft_ ? 2 * limitBytes_ : limitBytes_;
  const uint64_t needed = footprint(std::min(bytes, mostBytes + 1));
  if (usedBytes_ + needed > mostBytes) throw pastLimit(bytes);
  return needed;
}

Error Heap::pastLimit(uint64_t bytes) const {
  return {code::kOutOfMemory, text(bytes, " more bytes do not fit: ", usedBytes_, " of ", limitBytes_,
                                   " are in use; drop a table, region or weights, or raise --memory-limit")};
}

Address Heap::reserve(uint64_t bytes) {
  const std::lock_guard lock(mutex_);
  const uint64_t needed = requireRoom(bytes);
  const auto range = std::find_if(freeRanges_.begin(), freeRanges_.end(),
                                  [&](const auto& free) { return free.second >= needed; });
  if (range == freeRanges_.end()) throw pastLimit(bytes);
  const auto [address, length] = *range;
  freeRanges_.erase(range);
  if (length > needed) freeRanges_.emplace(address + needed, length - needed);
  usedBytes_ += needed;
  highWater_ = std::max(highWater_, address + needed);
  return address;
}

void Heap::requireFreeMemory(uint64_t bytes) const {
  const uint64_t freeBytes = machineFreeBytes_ ? machineFreeBytes_() : UINT64_MAX;
  if (bytes + kMachineReserveBytes <= freeBytes) return;
  throw Error(code::kOutOfMemory, text(bytes, " more bytes do not fit: the machine or container has only ",
                                       freeBytes, " free; drop a table, region or weights, or add memory"));
}

void Heap::commit(Address begin, Address end) {
  constexpr uint64_t kCheckEveryBytes = 16 * kHugePageBytes;
  for (Address page = roundDown(begin, kHugePageBytes); page < end; page += kCheckEveryBytes) {
    // Checked all along the way, as the server's other ranks may be committing too.
    requireFreeMemory(end - page);
    file_.commit(page, std::min(end, page + kCheckEveryBytes));
  }
}

void Heap::free(Address address, uint64_t bytes, bool written) {
  const bool isLarge = bytes >= kLargeBlockBytes;
  const Address last = address + bytes;
  const Address wholeBegin = pageKeepers_ == 0 ? std::min(roundUp(address, kHugePageBytes), last) : last;
  const Address wholeEnd = std::max(roundDown(last, kHugePageBytes), wholeBegin);
  if (written) {
    std::memset(this->bytes().data() + address, 0, wholeBegin - address);
    std::memset(this->bytes().data() + wholeEnd, 0, last - wholeEnd);
  }
  file_.discard(wholeBegin, wholeEnd - wholeBegin);

  const std::lock_guard lock(mutex_);
  usedBytes_ -= bytes;
  checkedBytes_ = std::min<uint64_t>(checkedBytes_, usedBytes_);
  Address begin = address;
  Address end = last;
  auto next = freeRanges_.lower_bound(address);
  if (next != freeRanges_.end() && next->first == end) {
    end += next->second;
    next = freeRanges_.erase(next);
  }
  if (next != freeRanges_.begin() && std::prev(next)->first + std::prev(next)->second == begin) {
    begin = std::prev(next)->first;
  }
  freeRanges_[begin] = end - begin;

  if (pageKeepers_ > 0 || roundUp(begin, kHugePageBytes) >= last) return;
  // The pages at the block's ends and after it, if they are now unused. A small block leaves the first of the
  // free range for the next request's.
  const Address first = roundUp(begin, kHugePageBytes) + (isLarge ? 0 : kHugePageBytes);
  for (const Address edge : {address, last - 1, last - 1 + kHugePageBytes}) {
    const Address page = roundDown(edge, kHugePageBytes);
    if (page >= first && page + kHugePageBytes <= end) file_.discard(page, kHugePageBytes);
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

std::shared_ptr<void> Heap::keepPages() {
  pageKeepers_++;
  return {nullptr, [heap = shared_from_this()](void*) { heap->pageKeepers_--; }};
}

}  // namespace hcomd
