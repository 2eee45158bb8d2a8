// What links/link.h promises. Each link's test program includes this once.
#pragma once

#include <future>
#include <vector>

#include "links/leases.h"
#include "links/test_rank.h"

namespace hcomd::test {

inline std::span<std::byte> whole(const std::shared_ptr<Block>& block) {
  return block->range(0, block->size());
}

// Sends this rank's blocks and checks the peer's, with `ahead` of each under way.
inline void exchange(TestRank& self, Connection& connection, uint64_t job, const std::vector<size_t>& sizes,
                     size_t ahead) {
  std::vector<std::shared_ptr<Block>> offers;
  std::vector<std::shared_ptr<Block>> landings;
  for (size_t i = 0; i < sizes.size(); i++) {
    offers.push_back(self.blockOf(pattern(sizes[i], job + i + self.rank * 1000)));
    landings.push_back(self.heap->allocate(sizes[i]));
  }
  const Deadline deadline(kPatience);
  const auto lane = connection.openLane(job, deadline);
  for (size_t started = 0, taken = 0; taken < sizes.size(); taken++) {
    for (; started < std::min(taken + ahead, sizes.size()); started++) {
      lane->offer(whole(offers[started]));
      lane->expect(whole(landings[started]));
    }
    CHECK(asText(lane->take()) == pattern(sizes[taken], job + taken + connection.peer() * 1000), "block ",
          taken);
    lane->release();
  }
  lane->settle(0);
}

inline void exchange(TestRank& first, TestRank& second, const Pair& pair, uint64_t job,
                     const std::vector<size_t>& sizes, size_t ahead = 4) {
  auto other = std::async(std::launch::async, [&] { exchange(second, *pair.backward, job, sizes, ahead); });
  exchange(first, *pair.forward, job, sizes, ahead);
  other.get();
}

inline void freeze(TestRank& rank, Connection& toRank) {
  rank.setFrozen(true);
  toRank.send(messageOf("freeze"));
  rank.nextMessage();
}

TEST(segmentsAreOfferedLikeTheHeap) {
  TestRank a(0), b(1);
  const Pair pair(a, b);
  const Deadline deadline(kPatience);
  // Each takes the descriptor that the one before has given up.
  for (uint64_t job = 1; job <= 3; job++) {
    const std::string sent = pattern(100'000, job);
    const auto segment = a.heap->createSegment(sent.size());
    std::ranges::copy(std::as_bytes(std::span(sent)), segment->data());
    const auto landing = b.heap->allocate(sent.size() - 7);
    const auto sender = pair.forward->openLane(job, deadline);
    const auto receiver = pair.backward->openLane(job, deadline);
    sender->offer(segment->range(7, landing->size()));
    receiver->expect(whole(landing));
    CHECK(asText(receiver->take()) == sent.substr(7), "job ", job);
    receiver->release();
    sender->settle(0);
  }
  CHECK(a.heap->usedBytes() == 0);
}

TEST(messagesArriveWholeAndInOrder) {
  TestRank a(0), b(1);
  const Pair pair(a, b);
  std::vector<std::string> sent;
  for (const size_t headBytes : {0, 1, 768, 769, 300'000}) {
    for (const size_t bodyBytes : {0, 1, 262'143, 262'144, 262'145, 3'000'001}) {
      if (headBytes + bodyBytes == 0) continue;
      const std::string head = pattern(headBytes, sent.size());
      const std::string body = pattern(bodyBytes, ~sent.size());
      sent.push_back(head + body);
      pair.forward->send(messageOf(head, body));
      pair.backward->send(messageOf(head, body));
    }
  }
  for (const std::string& message : sent) {
    CHECK(a.nextMessage() == message, message.size(), " bytes");
    CHECK(b.nextMessage() == message, message.size(), " bytes");
  }
}

TEST(aLeaseLastsUntilItsEraIsRevoked) {
  using namespace std::chrono_literals;
  TestRank a(0), b(1);
  const Pair pair(a, b);
  std::atomic<BootTime> until = 0;
  Leases holder(2, 2s, 5ms), grantor(2, 2s, 5ms);
  holder.speakTo({nullptr, pair.forward});
  grantor.speakTo({pair.backward, nullptr});
  const uint64_t era = grantor.viewOf(0).era;
  holder.guard(until, {{1, era}});
  eventually("the lease is held", [&] { return until > bootTime(); });
  const BootTime first = until;
  eventually("it is renewed", [&] { return until > first; });

  grantor.revoke(0, era);
  const Leases::View revoked = grantor.viewOf(0);
  CHECK(revoked.era != era && until < revoked.formerUntil);
  eventually("the next era is held", [&] { return holder.viewOf(1).heldEra == revoked.era; });
  CHECK(until == 0 && grantor.viewOf(0).formerUntil == revoked.formerUntil);
  holder.guard(until, {});
  CHECK(until == kForever);
  holder.drop(until);
  CHECK(until == 0);
}

TEST(whatASlowPeerHasNotTakenIsCounted) {
  TestRank a(0), b(1);
  const Pair pair(a, b);
  freeze(b, *pair.forward);
  for (int i = 0; i < 3; i++) pair.forward->send(messageOf("", std::string(32 << 20, 'x')));
  CHECK(pair.forward->unsentBytes() >= 64 << 20, pair.forward->unsentBytes());
  b.setFrozen(false);
  eventually("all is sent", [&] { return pair.forward->unsentBytes() == 0; });
}

TEST(aMessagePastTheLimitBreaksTheConnection) {
  TestRank a(0), b(1);
  const Pair pair(a, b);
  pair.forward->send(messageOf("", std::string(kMaxMessageBytes, 'x')));
  CHECK(b.nextMessage().size() == kMaxMessageBytes);
  pair.forward->send(messageOf("x", std::string(kMaxMessageBytes, 'x')));
  eventually("the receiver reports a break", [&] { return b.breaks == 1; });
  CHECK(pair.backward->closed());
  CHECK(!b.hasMessage());
}

TEST(blocksArriveInOrderBothWays) {
  TestRank a(0), b(1);
  const Pair pair(a, b);
  exchange(a, b, pair, 1, {1, 8, 262'144, 262'145, 5'000'000, 3, 1 << 20}, 1);
  exchange(a, b, pair, 2, std::vector<size_t>(200, 70'001), Lane::kWindow);
  for (uint64_t job = 3; job < 100; job++) exchange(a, b, pair, job, {job});
}

TEST(aBlockOfAnotherSizeIsAMismatch) {
  TestRank a(0), b(1);
  const Pair pair(a, b);
  const auto offered = a.blockOf("12345678");
  const auto landing = b.blockOf("................");
  const Deadline deadline(kPatience);
  for (const uint64_t expectedBytes : {4, 12}) {
    const auto sender = pair.forward->openLane(expectedBytes, deadline);
    const auto receiver = pair.backward->openLane(expectedBytes, deadline);
    sender->offer(whole(offered));
    receiver->expect(landing->range(0, expectedBytes));
    CHECK_THROWS(code::kMismatch, receiver->take());
    CHECK(asText(whole(landing)) == "................");
  }
}

TEST(aWaitEndsAtTheDeadlineOnCancelAndOnClose) {
  TestRank a(0), b(1);
  const Pair pair(a, b);
  const auto landing = a.heap->allocate(8);
  const auto waitInVain = [&](uint64_t job, const Deadline& deadline) {
    const auto lane = pair.forward->openLane(job, deadline);
    lane->expect(whole(landing));
    lane->take();
  };
  const auto soon = [](auto action) {
    return std::jthread([action] {
      std::this_thread::sleep_for(std::chrono::milliseconds(20));
      action();
    });
  };
  CHECK_THROWS(code::kTimeout, waitInVain(1, Deadline(std::chrono::milliseconds(20))));
  Deadline cancelled(kPatience);
  const auto canceller = soon([&] { cancelled.cancel(); });
  CHECK_THROWS(code::kCancelled, waitInVain(2, cancelled));
  const auto closer = soon([&] { pair.forward->close(); });
  CHECK_THROWS(code::kRankUnavailable, waitInVain(3, Deadline(kPatience)));
}

TEST(anAbandonedJobTouchesNothingAndTheNextOneWorks) {
  TestRank a(0), b(1);
  const Pair pair(a, b);
  const std::string untouched(16 << 20, '.');
  const auto offered = a.blockOf(pattern(untouched.size(), 1));
  const auto landing = b.blockOf(untouched);
  const Deadline deadline(kPatience);
  for (uint64_t job = 10; job < 200; job += 10) {
    auto receiver = job % 30 == 0 ? nullptr : pair.backward->openLane(job, deadline);
    if (receiver) receiver->expect(whole(landing));
    auto sender = pair.forward->openLane(job, deadline);
    sender->offer(whole(offered));
    std::this_thread::sleep_for(std::chrono::microseconds(job * 10));
    receiver.reset();
    std::ranges::fill(whole(landing), std::byte{'.'});
    sender.reset();
    exchange(a, b, pair, job + 1, {100, 600'000});
    CHECK(asText(whole(landing)) == untouched);
  }
  CHECK(a.breaks == 0 && b.breaks == 0);
}

TEST(aFrozenPeerHoldsUpNobodyElse) {
  TestRank a(0), b(1), c(2);
  const Pair toFrozen(a, b), toLive(a, c);
  freeze(b, *toFrozen.forward);
  OutgoingMessage stuck = messageOf("", std::string(kMaxMessageBytes, 'x'));
  const std::weak_ptr<void> body = stuck.bodyOwner;
  toFrozen.forward->send(std::move(stuck));

  exchange(a, c, toLive, 1, {3'000'000});
  toLive.forward->send(messageOf("alive"));
  CHECK(c.nextMessage() == "alive");
  CHECK(!body.expired());
  toFrozen.forward->close();
  eventually("the body is let go", [&] { return body.expired(); });
}

TEST(nothingOfAnEarlierEpochArrives) {
  TestRank a(0), b(1);
  for (Epoch epoch = 1; epoch <= 20; epoch++) {
    const bool flipped = epoch % 2 == 0;
    TestRank& receiver = flipped ? a : b;
    const Pair pair(flipped ? b : a, receiver, epoch);
    pair.forward->send(messageOf(text("epoch ", epoch)));
    CHECK(receiver.nextMessage() == text("epoch ", epoch));
    pair.backward->close();
    pair.forward->send(messageOf("late", std::string(epoch * 100'000, 'x')));
  }
}

}  // namespace hcomd::test
