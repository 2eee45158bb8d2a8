#include <sys/socket.h>

#include <algorithm>
#include <array>
#include <cstring>

#include "binding/calls.h"
#include "binding/exports.h"
#include "binding/runtime.h"
#include "binding/values.h"
#include "kernels/checksum.h"

namespace hcomd::binding {
namespace {

Napi::Value create(const Arguments& arguments) {
  return wrap(arguments.Env(),
              unwrap<Runtime>(arguments[0])->host.heap->createSegment(toUnsigned(arguments[1])));
}

Napi::Value share(const Arguments& arguments) {
  const auto locator = arguments[1].As<Napi::Object>();
  Heap& heap = *unwrap<Runtime>(arguments[0])->host.heap;
  return wrap(arguments.Env(),
              heap.shareSegment(toString(locator.Get("path")), toUnsigned(locator.Get("inode"))));
}

Napi::Value locate(const Arguments& arguments) {
  const auto block = unwrap<Block>(arguments[0]);
  auto locator = Napi::Object::New(arguments.Env());
  locator.Set("path", block->segment()->path());
  locator.Set("inode", toNumber(arguments.Env(), block->segment()->identity().inode));
  return locator;
}

// A page at a time, so that each step finds in the cache what the step before has left there.
Napi::Value pass(const Arguments& arguments) {
  const auto block = unwrap<Block>(arguments[0]);
  const uint64_t begin = toUnsigned(arguments[1]);
  const auto range = block->range(begin, toUnsigned(arguments[2]));
  const auto steps = arguments[3].As<Napi::Object>();
  const bool commits = steps.Get("commit").ToBoolean();
  const auto source = steps.Get("source").IsUndefined() ? nullptr : unwrap<Block>(steps.Get("source"));
  const std::byte* from =
      source ? source->range(toUnsigned(steps.Get("sourceOffset")) + begin, range.size()).data() : nullptr;
  const auto sums = toElements<uint32_t>(steps.Get("sums"));
  if ((source || !sums.empty()) && sums.size() * kChecksumPieceBytes < block->size())
    throw Error(code::kInternal, "too few sums for a segment");

  return runOn(Addon::of(arguments.Env()).segmentWorkers, arguments, [=, source = source]() -> Finish {
    if (commits) block->requireFreeMemory(begin);
    for (uint64_t at = 0; at < range.size(); at += kHugePageBytes) {
      const auto page = range.subspan(at, std::min(kHugePageBytes, range.size() - at));
      if (commits) block->segment()->commit(begin + at, begin + at + page.size());
      if (sums.empty()) continue;
      uint32_t* pageSums = &sums[(begin + at) / kChecksumPieceBytes];
      if (from != nullptr) {
        sumPieces({from + at, page.size()}, pageSums, page.data());
      } else {
        sumPieces(page, pageSums);
      }
    }
    return finishWithNothing;
  });
}

Napi::Value checksum(const Arguments& arguments) {
  return toNumber(arguments.Env(), crc32c(toBytes(arguments[0])));
}

Napi::Value seal(const Arguments& arguments) {
  return run(arguments, false,
             [block = unwrap<Block>(arguments[0]), contents = arguments[1].ToBoolean().Value()] {
               contents ? block->segment()->sealContents() : block->segment()->sealSize();
               return finishWithNothing;
             });
}

// Node's sockets cannot pass a descriptor. Nothing else has been written to this one, so it takes a line
// whole.
Napi::Value sendTo(const Arguments& arguments) {
  const auto block = unwrap<Block>(arguments[0]);
  const int descriptor = static_cast<int>(block->segment()->identity().descriptor);
  const auto line = toBytes(arguments[2]);
  iovec data{line.data(), line.size()};
  alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof descriptor)> control{};
  msghdr message{};
  message.msg_iov = &data;
  message.msg_iovlen = 1;
  message.msg_control = control.data();
  message.msg_controllen = control.size();
  cmsghdr* rights = CMSG_FIRSTHDR(&message);
  rights->cmsg_level = SOL_SOCKET;
  rights->cmsg_type = SCM_RIGHTS;
  rights->cmsg_len = CMSG_LEN(sizeof descriptor);
  std::memcpy(CMSG_DATA(rights), &descriptor, sizeof descriptor);
  const ssize_t sent =
      sendmsg(static_cast<int>(toUnsigned(arguments[1])), &message, MSG_NOSIGNAL | MSG_DONTWAIT);
  return Napi::Boolean::New(arguments.Env(), sent == static_cast<ssize_t>(line.size()));
}

Napi::Value peerOf(const Arguments& arguments) {
  ucred peer{};
  socklen_t size = sizeof peer;
  getsockopt(static_cast<int>(toUnsigned(arguments[0])), SOL_SOCKET, SO_PEERCRED, &peer, &size);
  auto process = Napi::Object::New(arguments.Env());
  process.Set("pid", toNumber(arguments.Env(), peer.pid));
  process.Set("uid", toNumber(arguments.Env(), peer.uid));
  return process;
}

}  // namespace

void exportSegments(Napi::Object exports) {
  define(exports, "createSegment", create);
  define(exports, "shareSegment", share);
  define(exports, "locateSegment", locate);
  define(exports, "passOverSegment", pass);
  define(exports, "crc32c", checksum);
  define(exports, "sealSegment", seal);
  define(exports, "sendSegment", sendTo);
  define(exports, "peerOfSocket", peerOf);
}

}  // namespace hcomd::binding
