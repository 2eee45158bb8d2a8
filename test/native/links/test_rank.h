#pragma once

#include <condition_variable>
#include <deque>
#include <mutex>
#include <thread>

#include "check.h"
#include "links/link.h"

namespace hcomd::test {

// Each link's test program defines this.
std::unique_ptr<Link> makeLink(const LinkHost& host);

inline constexpr std::chrono::seconds kPatience{30};
inline constexpr uint64_t kMaxMessageBytes = 64 << 20;

inline void eventually(const char* what, const std::function<bool()>& condition) {
  const Clock::time_point end = Clock::now() + kPatience;
  while (!condition()) {
    CHECK(Clock::now() < end, what);
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
}

inline std::string pattern(size_t bytes, uint32_t seed) {
  std::string filled(bytes, 0);
  for (char& byte : filled) byte = static_cast<char>((seed = seed * 1664525 + 1013904223) >> 24);
  return filled;
}

inline std::string_view asText(std::span<const std::byte> bytes) {
  return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

inline OutgoingMessage messageOf(std::string head, std::string body = {}) {
  auto owner = std::make_shared<std::string>(std::move(body));
  return {std::move(head), std::as_bytes(std::span(*owner)), owner};
}

// One end of a link, in this process, that records what reaches it.
class TestRank {
 public:
  explicit TestRank(Rank rank) : rank(rank) {
    LinkHost host{rank, 3, heap, kMaxMessageBytes};
    host.onMessage = [this](Rank, Epoch, IncomingMessage message) {
      std::unique_lock lock(mutex_);
      messages_.emplace_back(asText({message.data.get(), message.size}));
      changed_.notify_all();
      changed_.wait(lock, [&] { return !frozen_; });
    };
    host.onBroken = [this](Rank, Epoch, const std::string&) { breaks++; };
    link = makeLink(host);
  }
  ~TestRank() {
    setFrozen(false);
    link.reset();
  }

  std::string nextMessage() {
    std::unique_lock lock(mutex_);
    CHECK(changed_.wait_for(lock, kPatience, [&] { return !messages_.empty(); }), "no message came");
    std::string message = std::move(messages_.front());
    messages_.pop_front();
    return message;
  }

  bool hasMessage() {
    const std::lock_guard lock(mutex_);
    return !messages_.empty();
  }

  // A frozen rank's link stops dead at its next message.
  void setFrozen(bool frozen) {
    const std::lock_guard lock(mutex_);
    frozen_ = frozen;
    changed_.notify_all();
  }

  std::shared_ptr<Block> blockOf(std::string_view content) const {
    auto block = heap->allocate(content.size());
    std::copy_n(reinterpret_cast<const std::byte*>(content.data()), content.size(), block->data());
    return block;
  }

  const Rank rank;
  const std::shared_ptr<Heap> heap = std::make_shared<Heap>(1 << 30);
  std::unique_ptr<Link> link;
  std::atomic<int> breaks = 0;

 private:
  std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<std::string> messages_;
  bool frozen_ = false;
};

// Both ends of a connection.
struct Pair {
  Pair(TestRank& first, TestRank& second, Epoch epoch = 1)
      : forward(first.link->connect(second.rank, epoch, second.link->address())),
        backward(second.link->connect(first.rank, epoch, first.link->address())) {}
  ~Pair() {
    forward->close();
    backward->close();
  }

  const std::shared_ptr<Connection> forward;
  const std::shared_ptr<Connection> backward;
};

}  // namespace hcomd::test
