#include "hccl/one_sided_access.h"

namespace hcomd::hccl {

OneSidedAccess::OneSidedAccess(const Library& library, const CommunicatorSpec& pair)
    : library_(library), comm_(createCommunicator(library, pair)), peer_(1 - pair.self) {}

OneSidedAccess::~OneSidedAccess() {
  for (auto& descriptor : enabled_) library_.HcclDisableMemAccess(comm_, &descriptor);
  for (auto& descriptor : registered_) library_.HcclDeregisterMem(comm_, &descriptor);
  library_.HcclCommDestroy(comm_);
}

void OneSidedAccess::registerRange(cann::MemoryType type, const Memory& range) {
  cann::MemoryDescriptor descriptor{};
  HCOMD_CALL(library_, HcclRegisterMem, comm_, peer_, static_cast<int>(type), pointerTo(range), range.bytes,
             &descriptor);
  registered_.push_back(descriptor);
}

void OneSidedAccess::offer(const LocalMemory& memory) {
  landing_ = memory.landing;
  keptPages_ = memory.keptPages;
  registerRange(cann::MemoryType::kDevice, landing_);
  for (const auto& arena : memory.arenas) registerRange(cann::MemoryType::kHost, Memory::of(arena));
}

void OneSidedAccess::exchange(int timeoutSeconds) {
  // HCCL does not check the room for what it receives, so there is enough for the most that a peer has.
  std::vector<cann::MemoryDescriptor> received(Heap::kMaxArenas);
  cann::MemoryDescriptors mine = {registered_.data() + 1, static_cast<uint32_t>(registered_.size() - 1)};
  cann::MemoryDescriptors theirs = {received.data(), static_cast<uint32_t>(received.size())};
  uint32_t count = 0;
  HCOMD_CALL(library_, HcclExchangeMemDesc, comm_, peer_, &mine, timeoutSeconds, &theirs, &count);

  for (uint32_t i = 0; i < count; i++) {
    cann::Memory arena{};
    HCOMD_CALL(library_, HcclEnableMemAccess, comm_, &received.at(i), &arena);
    enabled_.push_back(received[i]);
    arenas_.addresses.push_back(reinterpret_cast<uintptr_t>(arena.address));
    arenas_.arenaBytes = arena.bytes;
  }
}

void OneSidedAccess::move(Pipeline& pipeline, Direction direction, std::span<const RemoteItem> items,
                          const Deadline& deadline) {
  std::vector<cann::BatchItem> list;
  arenas_.resolve(items, landing_, [&](uint64_t remote, uint64_t local, uint64_t bytes) {
    list.push_back(
        {reinterpret_cast<void*>(local), reinterpret_cast<void*>(remote), bytes, cann::DataType::kInt8});
  });
  pipeline.run(deadline, comm_, [&](const Pipeline::Submit& submit) {
    for (size_t first = 0; first < list.size(); first += cann::kMaxBatchItems) {
      const size_t count = std::min(cann::kMaxBatchItems, list.size() - first);
      submit({.call = [&](void*, void*, cann::Stream stream) {
        if (direction == Direction::kRead) {
          HCOMD_CALL(library_, HcclBatchGet, comm_, peer_, &list[first], count, stream);
        } else {
          HCOMD_CALL(library_, HcclBatchPut, comm_, peer_, &list[first], count, stream);
        }
      }});
    }
  });
}

}  // namespace hcomd::hccl
