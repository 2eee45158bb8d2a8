#include <sys/resource.h>

#include <filesystem>

#include "links/link_contract.h"
#include "links/ucx/block_streams.h"
#include "links/ucx/environment.h"
#include "links/ucx/message_streams.h"

extern "C" hcomd::Link* hcomdCreateLink(const hcomd::LinkHost& host);

namespace hcomd::test {

std::unique_ptr<Link> makeLink(const LinkHost& host) {
  ucx::prepareEnvironment(host.hostAddress);
  return std::unique_ptr<Link>(hcomdCreateLink(host));
}

namespace {

ucx::Frame frameOf(uint64_t total, uint64_t offset, std::string_view data) {
  ucx::Frame frame;
  frame.header.kind = ucx::FrameKind::kBlock;
  frame.header.total = total;
  frame.header.offset = offset;
  frame.data = std::as_bytes(std::span(data));
  return frame;
}

long openDescriptors() { return std::distance(std::filesystem::directory_iterator("/proc/self/fd"), {}); }

}  // namespace

TEST(framesThatDoNotFitAreRefused) {
  const auto checkRefused = [](const ucx::Frame& second) {
    ucx::Inbox inbox(kMaxMessageBytes);
    inbox.receive(frameOf(8, 0, "1234"));
    CHECK_THROWS(code::kEngineError, inbox.receive(second));
    ucx::BlockStreams streams(1);
    streams.receive(frameOf(8, 0, "1234"));
    CHECK_THROWS(code::kEngineError, streams.receive(second));
  };
  checkRefused(frameOf(8, 4, "56789"));
  checkRefused(frameOf(8, 0, "5678"));
  checkRefused(frameOf(9, 4, "56789"));
  checkRefused(frameOf(8, ~uint64_t{0}, "5678"));
}

TEST(blocksBeyondTheGrantAreRefused) {
  const std::string allowed(ucx::BlockStreams::kAheadBytes, 'x');
  ucx::BlockStreams streams(1);
  streams.receive(frameOf(allowed.size(), 0, allowed));
  CHECK_THROWS(code::kEngineError, streams.receive(frameOf(1, 0, "x")));
}

TEST(onlyTheSecretAndThePresentEpochAreServed) {
  TestRank a(0), b(1), withoutSecret(1), late(1);
  const std::string address = a.link->address();
  const auto fromB = a.link->connect(1, 5, b.link->address());
  withoutSecret.link->connect(0, 5, address.substr(0, address.rfind(' ')) + " 1")
      ->send(messageOf("no secret"));
  late.link->connect(0, 4, address)->send(messageOf("old epoch"));
  std::this_thread::sleep_for(std::chrono::milliseconds(100));
  b.link->connect(0, 5, address)->send(messageOf("peer"));
  CHECK(a.nextMessage() == "peer");
  fromB->send(messageOf("reply"));
  CHECK(b.nextMessage() == "reply");
  CHECK(!a.hasMessage() && !withoutSecret.hasMessage() && !late.hasMessage());
  CHECK_THROWS(code::kInvalidRequest, b.link->connect(0, 6, "nonsense"));
}

TEST(aPeerThatEndsOrIsNotThereIsReported) {
  TestRank b(1);
  std::string address;
  {
    TestRank a(0);
    address = a.link->address();
    const auto toB = a.link->connect(1, 1, b.link->address());
    b.link->connect(0, 1, address)->send(messageOf("hello"));
    a.nextMessage();
  }
  eventually("the end is reported", [&] { return b.breaks == 1; });
  const auto refused = b.link->connect(0, 2, address);
  eventually("the refusal is reported", [&] { return b.breaks == 2; });
  CHECK(refused->closed());
}

TEST(aLaneToAFrozenPeerIsWithdrawnAtOnceAndTheConnectionLives) {
  TestRank a(0), b(1);
  const Pair pair(a, b);
  freeze(b, *pair.forward);
  pair.forward->send(messageOf("", std::string(32 << 20, 'x')));
  {
    std::vector<std::byte> block(8 << 20);  // From malloc, so that a sanitizer sees any later use.
    const Deadline deadline(std::chrono::milliseconds(50));
    const auto lane = pair.forward->openLane(1, deadline);
    lane->offer(block);
    CHECK_THROWS(code::kTimeout, lane->settle(0));
  }
  b.setFrozen(false);
  exchange(a, b, pair, 2, {2'000'000});
  CHECK(b.nextMessage().size() == 32 << 20);
}

TEST(reconnectingLeaksNoDescriptors) {
  TestRank a(0), b(1);
  const auto meet = [&](Epoch epoch) {
    const Pair pair(a, b, epoch);
    pair.forward->send(messageOf("hello"));
    b.nextMessage();
  };
  const long before = openDescriptors();
  for (Epoch epoch = 1; epoch <= 50; epoch++) meet(epoch);
  eventually("the sockets are closed", [&] { return openDescriptors() <= before + 4; });
}

TEST(anIdleLinkSleeps) {
  TestRank a(0), b(1);
  const Pair pair(a, b);
  exchange(a, b, pair, 1, {1000});
  const auto wakeUps = [] {
    rusage usage{};
    getrusage(RUSAGE_SELF, &usage);
    return usage.ru_nvcsw + usage.ru_nivcsw;
  };
  const long wakeUpsBefore = wakeUps();
  const std::clock_t cpuBefore = std::clock();
  std::this_thread::sleep_for(std::chrono::milliseconds(500));
  CHECK(wakeUps() - wakeUpsBefore < 50, wakeUps() - wakeUpsBefore, " wake-ups");
  CHECK(std::clock() - cpuBefore < CLOCKS_PER_SEC / 10);
}

TEST(aHostNameIsNotAnAddress) {
  LinkHost host;
  host.hostAddress = "example";
  CHECK_THROWS(code::kInvalidRequest, makeLink(host));
}

}  // namespace hcomd::test
