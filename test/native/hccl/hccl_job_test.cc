// The engine's core on the stand-in CANN, with a thread for each device. Chunks are tiny, and memory is on
// either side at any alignment, so that every way through the pipeline is taken.
#include "hccl/hccl_job.h"

#include <barrier>
#include <cstring>
#include <future>
#include <random>

#include "check.h"
#include "hccl/communicator.h"
#include "kernels/half.h"

using namespace hcomd;
using namespace hcomd::hccl;
using namespace std::chrono_literals;

namespace {

constexpr size_t kSize = 3;
constexpr uint64_t kChunkBytes = 1024;
using Bytes = std::vector<std::byte>;
using Matrix = std::array<std::array<uint64_t, kSize>, kSize>;

struct Member {
  // Memory that holds `content`, at a random place.
  Memory place(Bytes content, size_t elementBytes = 1) {
    const uint64_t offset = random() % 2 == 0 ? 0 : random() % 9 * elementBytes;
    held.push_back(random() % 3 == 0 ? device.allocatePinned(offset + content.size() + 1)
                                     : device.allocate(offset + content.size()));
    const Memory memory = held.back()->part(offset, content.size());
    device.copyNow(memory, Memory::of(content));
    return memory;
  }

  Bytes read(const Memory& memory) const {
    Bytes content(memory.bytes);
    device.copyNow(Memory::of(content), memory);
    return content;
  }

  void run(Operation operation, Call call, uint64_t longestPairBytes = 0) {
    operation.members = {0, 1, 2};
    operation.self = self;
    operation.totalBytes = 1000;
    std::atomic<uint64_t> doneBytes = 0;
    CallGate gate;
    const HcclJob job = {{operation}, call};
    CHECK(job.run(pipeline, comm, longestPairBytes, Deadline(60s), gate, doneBytes));
    CHECK(doneBytes == 1000);
  }

  const Device& device;
  Pipeline& pipeline;
  cann::Comm comm;
  size_t self;
  std::minstd_rand random;
  std::vector<std::shared_ptr<Memory>> held;
};

// Each test has devices of its own, as a device takes calls from only one thread.
void onEachMember(const std::function<void(Member&)>& body) {
  static int32_t nextDevice = 0;
  const int32_t firstDevice = std::exchange(nextDevice, nextDevice + kSize);
  const Library library = Library::open(Library::searchRoots());
  CommunicatorSpec spec = {.name = "test", .size = kSize};
  std::barrier rootInfoMade(kSize);
  std::vector<std::future<void>> members;
  members.reserve(kSize);
  for (uint32_t self = 0; self < kSize; self++) {
    members.push_back(std::async(std::launch::async, [&, self] {
      const Device device(library, firstDevice + static_cast<int32_t>(self));
      if (self == 0) HCOMD_CALL(library, HcclGetRootInfo, &spec.rootInfo);
      rootInfoMade.arrive_and_wait();
      CommunicatorSpec own = spec;
      own.self = self;
      Pipeline pipeline(device, kChunkBytes);
      Member member = {device, pipeline, createCommunicator(library, own), self, std::minstd_rand(self + 1)};
      body(member);
      HCOMD_CALL(library, HcclCommDestroy, member.comm);
    }));
  }
  for (auto& member : members) member.get();
}

template <typename Make>
Bytes generate(uint64_t first, uint64_t count, const Make& make) {
  std::vector<decltype(make(0))> values;
  values.reserve(count);
  for (uint64_t i = first; i < first + count; i++) values.push_back(make(i));
  const auto bytes = std::as_bytes(std::span(values));
  return {bytes.begin(), bytes.end()};
}

Bytes message(size_t from, size_t to, uint64_t bytes) {
  return generate(0, bytes, [&](uint64_t i) { return static_cast<uint8_t>(i % 251 + from * 7 + to * 31); });
}

// With `sameToAll`, a member sends every other the same bytes.
void checkMovement(Member& member, Op op, Call call, const Matrix& bytes, bool sameToAll = false) {
  Operation operation = {.op = op, .root = 1};
  uint64_t longest = 0;
  for (size_t peer = 0; peer < kSize; peer++) {
    const auto pieces = [](const Memory& memory) { return memory.bytes > 0 ? Pieces{memory} : Pieces{}; };
    operation.sends.push_back(
        pieces(member.place(message(member.self, sameToAll ? 0 : peer, bytes[member.self][peer]))));
    operation.receives.push_back(pieces(member.place(Bytes(bytes[peer][member.self]))));
    longest = std::max(longest, std::ranges::max(bytes[peer]));
  }
  member.run(operation, call, longest);
  for (size_t peer = 0; peer < kSize; peer++) {
    for (const Memory& landed : operation.receives[peer]) {
      CHECK(member.read(landed) == message(peer, sameToAll ? 0 : member.self, landed.bytes),
            kCallNames[static_cast<size_t>(call)], " of ", landed.bytes, " bytes from ", peer);
    }
  }
}

// Every member gives `total` elements, and this one gets `count` of the sums from `first` on.
void checkSum(Member& member, Operation operation, Call call, uint64_t total, uint64_t first,
              uint64_t count) {
  const auto own = [&](uint64_t i) { return static_cast<int32_t>(i * (member.self + 1)); };
  operation.dtype = Dtype::kInt32;
  operation.input = member.place(generate(0, total, own), 4);
  operation.output = member.place(Bytes(count * 4), 4);
  member.run(operation, call);
  CHECK(member.read(operation.output) ==
            generate(first, count, [](uint64_t i) { return static_cast<int32_t>(i * 6); }),
        kCallNames[static_cast<size_t>(call)], " of ", total);
}

}  // namespace

TEST(movesBytesByEveryCall) {
  onEachMember([](Member& member) {
    for (const uint64_t n : {0, 1, 64, 320, 321, 1024, 2500, 4096}) {
      const auto both = [&](Op op, Call call, const Matrix& bytes, bool sameToAll) {
        checkMovement(member, op, call, bytes, sameToAll);
        checkMovement(member, op, Call::kAlltoAllV, bytes, sameToAll);
      };
      both(Op::kBroadcast, Call::kBroadcast, {{{}, {n, n, n}, {}}}, true);
      both(Op::kScatter, Call::kScatter, {{{}, {n, n, n}, {}}}, false);
      both(Op::kAllgather, Call::kAllGather, {{{n, n, n}, {n, n, n}, {n, n, n}}}, true);
      both(Op::kAllgatherV, Call::kAllGatherV, {{{n, n, n}, {}, {7, 7, 7}}}, true);
      both(Op::kAlltoall, Call::kAlltoAll, {{{n, n, n}, {n, n, n}, {n, n, n}}}, false);
      both(Op::kSendRecv, Call::kSend, {{{0, 0, n}, {}, {}}}, false);
      both(Op::kSendRecv, Call::kSend, {{{}, {0, n, 0}, {}}}, false);
      checkMovement(member, Op::kAlltoallVC, Call::kAlltoAllV, {{{n, 0, 3}, {5, n / 2, 0}, {0, 2 * n, 1}}});
    }
  });
}

TEST(reducesByEveryCall) {
  onEachMember([](Member& member) {
    for (const uint64_t n : {0, 1, 80, 81, 256, 1000}) {
      const size_t self = member.self;
      checkSum(member, {.op = Op::kAllreduce}, Call::kAllReduce, n, 0, n);
      for (const Call call : {Call::kReduce, Call::kAllReduce}) {
        checkSum(member, {.op = Op::kReduce, .root = 2}, call, n, 0, self == 2 ? n : 0);
      }
      checkSum(member, {.op = Op::kReduceScatter, .counts = {n, n, n}}, Call::kReduceScatter, 3 * n, self * n,
               n);
      const std::vector<uint64_t> counts = {n, 0, 5};
      for (const Call call : {Call::kReduceScatterV, Call::kReduce, Call::kAllReduce}) {
        checkSum(member, {.op = Op::kReduceScatterV, .counts = counts}, call, n + 5, self == 0 ? 0 : n,
                 counts[self]);
      }
    }
  });
}

TEST(averagesFusedHalvesWhoseSumWouldOverflow) {
  onEachMember([](Member& member) {
    const auto around = [](float middle) {
      return [middle](uint64_t i) { return Float16::from(middle + static_cast<float>(i % 100 * 32)); };
    };
    Operation operation = {.op = Op::kAllreduce, .dtype = Dtype::kFloat16, .reduction = Reduction::kAvg};
    for (const uint64_t count : {3, 700, 0, 64, 257}) {
      operation.tensors.push_back(
          member.place(generate(0, count, around(40000 + 64.0F * static_cast<float>(member.self))), 2));
    }
    member.run(operation, Call::kAllReduce);
    for (const Memory& tensor : operation.tensors) {
      CHECK(member.read(tensor) == generate(0, tensor.bytes / 2, around(40064)));
    }

    Bytes infinity = generate(0, 1, [](uint64_t) { return Float16{0x7c00}; });
    member.device.copyNow(operation.tensors[1].part(1200, 2), Memory::of(infinity));
    const auto found = HcclJob{{operation}}.countNonFinite(member.pipeline, Deadline(60s));
    CHECK(found.count() == 1 && found.firstIndex() == 603U);
  });
}

TEST(copiesBetweenAnyPiecesAfterAnAbort) {
  onEachMember([](Member& member) {
    // The first call would wait for the others before it queued anything.
    member.run({}, Call::kBarrier);
    if (member.self == 0) {
      CallGate gate;
      std::atomic<uint64_t> doneBytes = 0;
      const HcclJob alone = {{Operation{.members = {0, 1, 2}}}, Call::kBarrier};
      CHECK_THROWS(code::kTimeout,
                   alone.run(member.pipeline, member.comm, 0, Deadline(20ms), gate, doneBytes));
    }
    for (uint64_t round = 0; round < 40; round++) {
      const uint64_t bytes = member.random() % 5000;
      const Bytes content = message(round, 0, bytes);
      const auto cut = [&](const Bytes& whole) {
        const auto middle = whole.begin() + static_cast<ptrdiff_t>(member.random() % (bytes + 1));
        return Pieces{member.place({whole.begin(), middle}), member.place({middle, whole.end()})};
      };
      const Pieces to = cut(Bytes(bytes));
      member.pipeline.copy(to, cut(content), Deadline(60s));
      Bytes copied = member.read(to[0]);
      std::ranges::copy(member.read(to[1]), std::back_inserter(copied));
      CHECK(copied == content, "round ", round);
    }
  });
}
