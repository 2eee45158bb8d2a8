// The engine's other tests prove something only while the stand-in refuses what CANN would.
#include <fcntl.h>
#include <unistd.h>

#include <future>

#include "check.h"
#include "hccl/communicator.h"
#include "hccl/results.h"
#include "hccl/stream.h"

using namespace hcomd;
using namespace hcomd::hccl;
using namespace std::chrono_literals;
using enum cann::Result;

namespace {

const Device& device() {
  static const Device opened(Library::open(Library::searchRoots()), 0);
  return opened;
}

const Library& library() { return device().library; }

CommunicatorSpec specOf(uint32_t size) {
  CommunicatorSpec spec = {.name = "strict", .size = size};
  HCOMD_CALL(library(), HcclGetRootInfo, &spec.rootInfo);
  return spec;
}

}  // namespace

TEST(theHostCannotReadDeviceMemory) {
  const auto memory = device().allocate(64);
  std::array<int, 2> ends{};
  CHECK(pipe2(ends.data(), O_CLOEXEC) == 0);
  CHECK(write(ends[1], memory->data(), 1) < 0 && errno == EFAULT);
  close(ends[0]);
  close(ends[1]);
}

TEST(aStreamWorksOnlyWhenAwaitedAndCopiesOnlyWhatIsPinnedAndAligned) {
  const auto memory = device().allocate(128);
  const auto pinned = device().allocatePinned(128);
  Stream stream(device());
  pinned->data()[0] = std::byte{1};
  stream.copy(*pinned, *memory);
  stream.mark(0);
  CHECK(pinned->data()[0] == std::byte{1});
  stream.await(0, Deadline(60s), nullptr);
  CHECK(pinned->data()[0] == std::byte{0});

  alignas(64) std::array<std::byte, 128> pageable{};
  CHECK_THROWS(code::kEngineError, stream.copy(Memory::of(pageable), *memory));
  CHECK_THROWS(code::kEngineError, stream.copy(*pinned, memory->part(4, 64)));
  CHECK_THROWS(code::kEngineError, stream.copy(*pinned, Memory{memory->address + 64, 128, true}));
}

TEST(aThreadNeedsAContextAndOnlyOneMaySubmit) {
  specOf(1);
  std::async(std::launch::async, [] {
    cann::Stream stream = nullptr;
    CHECK(library().aclrtCreateStream(&stream) == cann::kAclNoContext);
    device().bindThread();
    cann::RootInfo info{};
    CHECK(library().HcclGetRootInfo(&info) == kUnavailable);
  }).get();
}

TEST(refusesWhatTheChipOrTheCallLacks) {
  const auto memory = device().allocate(64);
  void* buffer = pointerTo(*memory);
  Stream stream(device());
  CommunicatorSpec spec = specOf(2);
  auto peer = std::async(std::launch::async, [spec]() mutable {
    const Device other(library(), 1);
    spec.self = 1;
    library().HcclCommDestroy(createCommunicator(library(), spec));
  });
  const cann::Comm comm = createCommunicator(library(), spec);
  peer.get();

  const auto allReduce = [&](cann::DataType type, cann::ReduceOp op) {
    return library().HcclAllReduce(buffer, buffer, 1, type, op, comm, stream.handle());
  };
  CHECK(allReduce(cann::DataType::kFloat64, cann::ReduceOp::kSum) == kNotSupported);
  CHECK(allReduce(cann::DataType::kBfloat16, cann::ReduceOp::kProd) == kNotSupported);
  std::vector<cann::BatchItem> items(cann::kMaxBatchItems + 1, {buffer, buffer, 1, cann::DataType::kInt8});
  const auto refusalOf = [&](uint32_t rank, uint32_t count) -> std::string {
    CHECK(library().HcclBatchGet(comm, rank, items.data(), count, stream.handle()) == kParameter);
    return library().aclGetRecentErrMsg();
  };
  CHECK(refusalOf(0, 1) == "the peer is this rank, or no member");
  CHECK(refusalOf(1, items.size()) == "a batch has 1 to 256 items");
  CHECK(refusalOf(1, 1) == "the remote range is not enabled");
  HCOMD_CALL(library(), HcclCommDestroy, comm);
}

TEST(everyResultHasANameAndARemedy) {
  for (const int result :
       {1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17, 18, 19, 20, 21, 22, 23, 24, 1041}) {
    const Error error = failure(static_cast<cann::Result>(result), "HcclSend", nullptr);
    const std::string detail = error.what();
    CHECK(error.hcclResult == result && detail.starts_with("HcclSend failed with HCCL_E_"), detail);
    CHECK(detail.size() > detail.find("); ") + 20, detail);
  }
  CHECK_THROWS(code::kOutOfMemory, device().allocate(1ULL << 40));
}
