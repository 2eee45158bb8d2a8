#pragma once

#include <atomic>
#include <deque>
#include <mutex>
#include <optional>

#include "links/ucx/frame.h"

namespace hcomd::ucx {

// Cuts queued messages into frames. Any thread may push or ask for `bytes`; the rest needs the worker's lock.
class Outbox {
 public:
  void push(OutgoingMessage message);
  // Gives the next frame to `send`, if there is one, and drops a message after its last.
  bool sendNext(const std::function<void(Frame)>& send);
  bool empty();
  uint64_t bytes() const { return bytes_; }
  // Drops what is queued now and later.
  void close();

 private:
  std::mutex mutex_;
  std::deque<OutgoingMessage> queue_;
  bool closed_ = false;
  std::atomic<uint64_t> bytes_ = 0;

  std::optional<OutgoingMessage> current_;
  uint64_t offset_ = 0;
};

// Puts frames together into messages.
class Inbox {
 public:
  explicit Inbox(uint64_t maxMessageBytes) : maxMessageBytes_(maxMessageBytes) {}

  // The message that this frame completes. Throws if the peer has broken the protocol.
  std::optional<IncomingMessage> receive(const Frame& frame);

 private:
  uint64_t maxMessageBytes_;
  IncomingMessage message_;
  uint64_t offset_ = 0;
};

}  // namespace hcomd::ucx
