#include <sys/utsname.h>

#include <cstring>

#include "arithmetic.h"
#include "communicators.h"

namespace standin {
namespace {

// A peer's memory appears at other addresses than its owner's, so the caller has to use those it was given.
constexpr uint64_t kMappingShift = 1ULL << 50;
constexpr uint64_t kHostPageBytes = 64 << 10;

struct Described {
  uint32_t owner, user;
  MemoryType type;
  RegisteredRange range;
};

Described described(const MemoryDescriptor& descriptor) {
  Described fields{};
  std::memcpy(&fields, descriptor.opaque, sizeof fields);
  return fields;
}

Communicator::OneSidedPeer& peerOf(Communicator& comm, uint32_t peer) {
  require(peer < comm.size && peer != comm.self, Result::kParameter, "the peer is this rank, or no member");
  return comm.oneSided[peer];
}

bool kernelMapsPageableMemory() {
  utsname system{};
  uname(&system);
  std::pair<int, int> version;
  char dot = 0;
  std::istringstream(system.release) >> version.first >> dot >> version.second;
  return version > std::pair(5, 10);
}

bool usesRdma(const Communicator& comm, uint32_t peer) {
  const Seat& own = comm.seats[comm.self];
  const Seat& other = comm.seats[peer];
  return variable("HCCL_INTRA_ROCE_ENABLE") == "1" ||
         (isA3() ? own.superPod != other.superPod : own.machine != other.machine);
}

Result batch(bool write, Comm handle, uint32_t rank, const BatchItem* items, uint32_t count, Stream stream) {
  const auto comm = Communicator::of(handle);
  const auto& peer = peerOf(*comm, rank);
  require(count > 0 && count <= kMaxBatchItems, Result::kParameter, "a batch has 1 to 256 items");
  std::vector<RemoteAccessItem> list;
  uint64_t totalBytes = 0;
  for (const BatchItem& item : std::span(items, count)) {
    const auto remote = reinterpret_cast<uintptr_t>(item.remote);
    const auto local = reinterpret_cast<uintptr_t>(item.local);
    const uint64_t bytes = item.count * elementBytes(item.dataType);
    require(peer.enabled.holds(remote, bytes), Result::kParameter, "the remote range is not enabled");
    require(peer.registered->holds(local, bytes), Result::kParameter, "the local range is not registered");
    list.push_back({rank, remote - kMappingShift, local, bytes});
    totalBytes += bytes;
  }
  comm->lastCall = Call::current();
  enqueue(stream, [comm, &peer, write, list, totalBytes](const Aborted& aborted) {
    try {
      for (const auto& item : list)
        peer.link->access(write, item.remoteAddress, item.localAddress, item.bytes);
    } catch (const Refusal& refusal) {
      // A fault of the network is no failed task: the stream goes on waiting.
      comm->asyncError = static_cast<Result>(refusal.code);
      while (!aborted) std::this_thread::sleep_for(2ms);
      return;
    }
    trace(text("\"items\":", list.size(), ",\"bytes\":", totalBytes));
  });
  return Result::kSuccess;
}

}  // namespace

Result HcclRegisterMem(Comm handle, uint32_t peer, int type, void* address, uint64_t bytes,
                       MemoryDescriptor* descriptor) {
  const auto comm = Communicator::of(handle);
  const Described fields = {
      comm->self, peer, static_cast<MemoryType>(type), {reinterpret_cast<uintptr_t>(address), bytes}};
  if (fields.type == MemoryType::kDevice) {
    behind(address, bytes);
  } else {
    require(!isDevicePointer(address) && fields.range.address % kHostPageBytes == 0, Result::kParameter,
            "host memory must start on a 64 KiB page");
    expect(kernelMapsPageableMemory(), "up to Linux 5.10, only pinned host memory may be registered");
  }
  peerOf(*comm, peer).registered->add(fields.range);
  std::memcpy(descriptor->opaque, &fields, sizeof fields);
  trace(text("\"type\":", type, ",\"bytes\":", bytes));
  return Result::kSuccess;
}

Result HcclDeregisterMem(Comm handle, MemoryDescriptor* descriptor) {
  const Described fields = described(*descriptor);
  require(peerOf(*Communicator::of(handle), fields.user).registered->remove(fields.range.address),
          Result::kParameter, "the memory is not registered");
  return Result::kSuccess;
}

Result HcclExchangeMemDesc(Comm handle, uint32_t rank, MemoryDescriptors* mine, int seconds,
                           MemoryDescriptors* theirs, uint32_t* received) {
  const auto comm = Communicator::of(handle);
  auto& peer = peerOf(*comm, rank);
  const Clock::duration timeout = seconds > 0 ? std::chrono::seconds(seconds) : connectTimeout();
  if (!peer.link)
    peer.link = std::make_unique<RemoteLink>(comm->meeting, comm->self, rank, peer.registered, timeout);

  const auto swap = [&, end = Clock::now() + timeout](Bytes out, Bytes in) {
    if (!comm->mesh.exchange({{rank, {{out}, {in}}}}, [end] { return Clock::now() > end; })) {
      throw Refusal(Result::kTcpTransfer, "the peer does not answer");
    }
  };
  swap(bytesOf(mine->length), bytesOf(*received));
  require(*received <= theirs->length, Result::kParameter, "the peer's descriptors would overrun the array");
  swap(std::as_writable_bytes(std::span(mine->array, mine->length)),
       std::as_writable_bytes(std::span(theirs->array, *received)));
  return Result::kSuccess;
}

Result HcclEnableMemAccess(Comm handle, MemoryDescriptor* descriptor, Memory* memory) {
  const Described fields = described(*descriptor);
  auto& peer = peerOf(*Communicator::of(handle), fields.owner);
  const uint64_t address = fields.range.address + kMappingShift;
  require(peer.link != nullptr, Result::kParameter, "descriptors have not been exchanged");
  require(fields.type == MemoryType::kDevice || usesRdma(*Communicator::of(handle), fields.owner),
          Result::kParameter, "a peer's host memory cannot be opened without RDMA");
  require(!peer.enabled.holds(address, 1), Result::kParameter, "the range overlaps one that is enabled");
  peer.enabled.add({address, fields.range.bytes});
  *memory = {fields.type, reinterpret_cast<void*>(address), fields.range.bytes};
  return Result::kSuccess;
}

Result HcclDisableMemAccess(Comm handle, MemoryDescriptor* descriptor) {
  const Described fields = described(*descriptor);
  require(
      peerOf(*Communicator::of(handle), fields.owner).enabled.remove(fields.range.address + kMappingShift),
      Result::kParameter, "the memory is not enabled");
  return Result::kSuccess;
}

Result HcclBatchGet(Comm comm, uint32_t peer, BatchItem* items, uint32_t count, Stream stream) {
  return batch(false, comm, peer, items, count, stream);
}

Result HcclBatchPut(Comm comm, uint32_t peer, BatchItem* items, uint32_t count, Stream stream) {
  return batch(true, comm, peer, items, count, stream);
}

}  // namespace standin
