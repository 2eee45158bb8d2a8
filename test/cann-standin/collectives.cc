// Every collective is one exchange: each member sends each other a header and a range, and reduces or stores
// what it gets.
#include <algorithm>
#include <optional>

#include "arithmetic.h"
#include "communicators.h"

namespace standin {
namespace {

constexpr uint64_t kMaxCount = 0x7ffffffff;

struct Range {
  const void* base = nullptr;
  // Both in elements.
  uint64_t offset = 0;
  uint64_t count = 0;
};

// What the members must agree on.
struct Header {
  uint64_t call, type, op, root, bytes;
  bool operator==(const Header&) const = default;
};

class Collective {
 public:
  Collective(Comm handle, DataType type, std::optional<ReduceOp> op = {}, uint32_t root = 0)
      : comm(Communicator::of(handle)),
        sends(comm->size),
        receives(comm->size),
        type_(type),
        op_(op),
        root_(root),
        call_(Call::current().symbol) {
    require(root < comm->size, Result::kParameter, "the root is not a member");
    if (op) requireReducible(type, *op);
  }

  // Makes it a send or receive, in which only the two take part.
  void onlyWith(uint32_t peer) {
    require(peer < comm->size && peer != comm->self, Result::kParameter,
            "the peer is this rank, or no member");
    only_ = peer;
    call_ = "send";
  }

  Result submit(Stream stream) const {
    uint64_t sentBytes = 0;
    for (const Range& range : sends) sentBytes += resolve(range).size();
    for (const Range& range : receives) resolve(range);
    trace(text("\"name\":\"", comm->name, "\",\"dataType\":", static_cast<int>(type_),
               ",\"sentBytes\":", sentBytes));
    comm->lastCall = Call::current();
    // The A3 runs its ops on the AI CPU, for which HCCL turns stop mode on by itself.
    if (isA3()) contextOf(stream).stopsOnFailure = true;
    buildLinks();
    std::vector<const void*> buffers;
    for (const auto* ranges : {&sends, &receives}) {
      for (const Range& range : *ranges) buffers.push_back(range.base);
    }
    enqueue(stream, [*this, work = comm->beginSideWork(buffers)](const Aborted& aborted) {
      run(aborted);
      work->ended = !aborted;
    });
    return Result::kSuccess;
  }

  const std::shared_ptr<Communicator> comm;
  // By member. When it reduces, every member's part goes into the same range.
  std::vector<Range> sends, receives;

 private:
  // The first call of each kind does so on the calling thread. So does the allgather within an alltoallv,
  // each time, except on a full mesh.
  void buildLinks() const {
    const bool gathersFirst = call_ == "HcclAlltoAllV" && !(isNewer() && comm->isOnOneMachine());
    if (!comm->linked.insert(call_).second && !gathersFirst) return;
    std::vector<uint32_t> peers;
    for (uint32_t peer = 0; peer < comm->size; peer++) {
      if (peer != comm->self && only_.value_or(peer) == peer) peers.push_back(peer);
    }
    comm->meetInCall(peers);
  }

  Bytes resolve(const Range& range) const {
    const size_t width = elementBytes(type_);
    require(range.count <= kMaxCount, Result::kParameter, "the count is too large");
    if (range.count == 0) return {};
    require(range.base != nullptr, Result::kPointer, "a buffer is null");
    require(!isImported(range.base), Result::kParameter, "nothing says that HCCL takes imported memory");
    require(!op_ || reinterpret_cast<uintptr_t>(range.base) % width == 0, Result::kParameter,
            "a reduction's buffer is not aligned to its elements");
    return behind(static_cast<const char*>(range.base) + range.offset * width, range.count * width);
  }

  Header headerFor(const Range& range) const {
    return {std::hash<std::string>()(call_), static_cast<uint64_t>(type_),
            static_cast<uint64_t>(op_.value_or(ReduceOp::kSum)), root_, resolve(range).size()};
  }

  // Like HCCL, it waits for a peer that has gone.
  bool exchange(const std::function<Mesh::Traffic(uint32_t)>& trafficWith, const Aborted& aborted) const {
    std::map<uint32_t, Mesh::Traffic> traffic;
    for (uint32_t peer = 0; peer < comm->size; peer++) {
      if (peer != comm->self && only_.value_or(peer) == peer) traffic[peer] = trafficWith(peer);
    }
    if (comm->mesh.exchange(traffic, [&] { return aborted.load(); })) return true;
    while (!aborted) std::this_thread::sleep_for(2ms);
    return false;
  }

  void run(const Aborted& aborted) const {
    std::vector<Header> sent;
    std::vector<Header> expected;
    std::vector<std::vector<std::byte>> parts;
    for (uint32_t member = 0; member < comm->size; member++) {
      sent.push_back(headerFor(sends[member]));
      expected.push_back(headerFor(receives[member]));
      parts.emplace_back(expected.back().bytes);
    }
    std::vector<Header> got = expected;
    got[comm->self] = sent[comm->self];
    const auto headers = [&](uint32_t peer) {
      return Mesh::Traffic{{bytesOf(sent[peer])}, {bytesOf(got[peer])}};
    };
    if (!exchange(headers, aborted)) return;
    require(got == expected, Result::kParameter, "the members made different calls");

    std::ranges::copy(resolve(sends[comm->self]), parts[comm->self].begin());
    const auto data = [&](uint32_t peer) { return Mesh::Traffic{{resolve(sends[peer])}, {parts[peer]}}; };
    if (!exchange(data, aborted)) return;
    if (op_) return reduce(type_, *op_, parts, resolve(receives[0]));
    for (uint32_t member = 0; member < comm->size; member++) {
      std::ranges::copy(parts[member], resolve(receives[member]).begin());
    }
  }

  const DataType type_;
  const std::optional<ReduceOp> op_;
  const uint32_t root_;
  std::string call_;
  std::optional<uint32_t> only_;
};

void same(std::vector<Range>& ranges, const void* base, uint64_t count) {
  require(base != nullptr, Result::kPointer, "a buffer is null");
  std::ranges::fill(ranges, Range{base, 0, count});
}

void packed(std::vector<Range>& ranges, const void* base, uint64_t count) {
  for (size_t i = 0; i < ranges.size(); i++) ranges[i] = {base, i * count, count};
}

void uneven(std::vector<Range>& ranges, const void* base, const void* counts, const void* offsets) {
  require(!isDevicePointer(counts) && !isDevicePointer(offsets), Result::kParameter,
          "counts must be on the host");
  for (size_t i = 0; i < ranges.size(); i++) {
    ranges[i] = {base, static_cast<const uint64_t*>(offsets)[i], static_cast<const uint64_t*>(counts)[i]};
  }
}

void notOn(Model lacking) { require(model() != lacking, Result::kNotSupported, "the chip lacks the op"); }

void requireAtMostFourOn310P(const Communicator& comm) {
  require(model() != Model::k310P || comm.size <= 4, Result::kNotSupported,
          "310P has the op for at most 4 members");
}

void checkUneven(const Communicator& comm) {
  notOn(Model::k910);
  notOn(Model::kA3);
  requireAtMostFourOn310P(comm);
  const auto inFirstModule = [&](const Seat& seat) { return seat.device / 8 == comm.seats[0].device / 8; };
  require(comm.isOnOneMachine() && (model() != Model::kA2 || std::ranges::all_of(comm.seats, inFirstModule)),
          Result::kNotSupported, "the uneven calls work within one module");
}

void checkAlltoAll(const Collective& call, DataType type, Stream stream) {
  const Communicator& comm = *call.comm;
  requireAtMostFourOn310P(comm);
  if (isNewer() && comm.isOnOneMachine()) return;
  // The staged algorithm. On 910, threads of HCCL's own queue its work.
  require(model() != Model::k910 || comm.size <= 2 || &contextOf(stream) == &defaultContext(),
          Result::kRuntime, "HCCL's threads cannot use a stream of another context than the default");
  const auto fitsBuffer = [&](const Range& range) {
    return (range.offset + range.count) * elementBytes(type) <= comm.bufferBytes;
  };
  require(model() == Model::kCann9 ||
              (std::ranges::all_of(call.sends, fitsBuffer) && std::ranges::all_of(call.receives, fitsBuffer)),
          Result::kInternal, "a staged alltoall overruns the communicator's buffer");
}

Result pointToPoint(bool sending, Range range, DataType type, uint32_t peer, Comm comm, Stream stream) {
  notOn(Model::k310P);
  Collective call(comm, type);
  call.onlyWith(peer);
  (sending ? call.sends : call.receives)[peer] = range;
  return range.count == 0 ? Result::kSuccess : call.submit(stream);
}

}  // namespace

Result HcclBarrier(Comm comm, Stream stream) { return Collective(comm, DataType::kInt8).submit(stream); }

Result HcclAllReduce(void* send, void* receive, uint64_t count, DataType type, ReduceOp op, Comm comm,
                     Stream stream) {
  Collective call(comm, type, op);
  same(call.sends, send, count);
  same(call.receives, receive, count);
  return call.submit(stream);
}

Result HcclReduce(void* send, void* receive, uint64_t count, DataType type, ReduceOp op, uint32_t root,
                  Comm comm, Stream stream) {
  notOn(Model::k310P);
  Collective call(comm, type, op, root);
  call.sends[root] = {send, 0, count};
  same(call.receives, receive, call.comm->self == root ? count : 0);
  return call.submit(stream);
}

Result HcclReduceScatter(void* send, void* receive, uint64_t count, DataType type, ReduceOp op, Comm comm,
                         Stream stream) {
  Collective call(comm, type, op);
  packed(call.sends, send, count);
  same(call.receives, receive, count);
  return call.submit(stream);
}

Result HcclReduceScatterV(void* send, const void* counts, const void* offsets, void* receive, uint64_t count,
                          DataType type, ReduceOp op, Comm comm, Stream stream) {
  checkUneven(*Communicator::of(comm));
  if (op == ReduceOp::kProd) notOn(model());
  if (type == DataType::kInt64) notOn(Model::kA2);
  if (op != ReduceOp::kSum || type == DataType::kInt8 || type == DataType::kInt32) notOn(Model::k310P);
  Collective call(comm, type, op);
  uneven(call.sends, send, counts, offsets);
  same(call.receives, receive, count);
  return call.submit(stream);
}

Result HcclBroadcast(void* buffer, uint64_t count, DataType type, uint32_t root, Comm comm, Stream stream) {
  notOn(Model::k310P);
  Collective call(comm, type, {}, root);
  same(call.sends, buffer, call.comm->self == root ? count : 0);
  call.receives[root] = {buffer, 0, count};
  return call.submit(stream);
}

Result HcclScatter(void* send, void* receive, uint64_t count, DataType type, uint32_t root, Comm comm,
                   Stream stream) {
  notOn(Model::k310P);
  Collective call(comm, type, {}, root);
  if (call.comm->self == root) packed(call.sends, send, count);
  call.receives[root] = {receive, 0, count};
  return call.submit(stream);
}

Result HcclAllGather(void* send, void* receive, uint64_t count, DataType type, Comm comm, Stream stream) {
  Collective call(comm, type);
  same(call.sends, send, count);
  packed(call.receives, receive, count);
  return call.submit(stream);
}

Result HcclAllGatherV(void* send, uint64_t count, void* receive, const void* counts, const void* offsets,
                      DataType type, Comm comm, Stream stream) {
  checkUneven(*Communicator::of(comm));
  Collective call(comm, type);
  same(call.sends, send, count);
  uneven(call.receives, receive, counts, offsets);
  return call.submit(stream);
}

Result HcclAlltoAll(const void* send, uint64_t sendCount, DataType type, const void* receive,
                    uint64_t receiveCount, DataType receiveType, Comm comm, Stream stream) {
  require(send != receive && type == receiveType, Result::kParameter,
          "alltoall needs two buffers of one dtype");
  Collective call(comm, type);
  packed(call.sends, send, sendCount);
  packed(call.receives, receive, receiveCount);
  checkAlltoAll(call, type, stream);
  return call.submit(stream);
}

Result HcclAlltoAllV(const void* send, const void* sendCounts, const void* sendOffsets, DataType type,
                     const void* receive, const void* receiveCounts, const void* receiveOffsets,
                     DataType receiveType, Comm comm, Stream stream) {
  require(send != receive && type == receiveType, Result::kParameter,
          "alltoall needs two buffers of one dtype");
  Collective call(comm, type);
  uneven(call.sends, send, sendCounts, sendOffsets);
  uneven(call.receives, receive, receiveCounts, receiveOffsets);
  checkAlltoAll(call, type, stream);
  return call.submit(stream);
}

Result HcclSend(void* buffer, uint64_t count, DataType type, uint32_t peer, Comm comm, Stream stream) {
  return pointToPoint(true, {buffer, 0, count}, type, peer, comm, stream);
}

Result HcclRecv(void* buffer, uint64_t count, DataType type, uint32_t peer, Comm comm, Stream stream) {
  return pointToPoint(false, {buffer, 0, count}, type, peer, comm, stream);
}

}  // namespace standin
