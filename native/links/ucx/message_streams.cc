#include "links/ucx/message_streams.h"

#include <algorithm>
#include <utility>

namespace hcomd::ucx {
namespace {

std::span<const std::byte> frameOf(std::span<const std::byte> bytes, uint64_t offset) {
  return bytes.subspan(offset, std::min<uint64_t>(bytes.size() - offset, kFrameDataBytes));
}

}  // namespace

void Outbox::push(OutgoingMessage message) {
  const std::lock_guard lock(mutex_);
  if (closed_) return;
  bytes_ += message.head.size() + message.body.size();
  queue_.push_back(std::move(message));
}

bool Outbox::sendNext(const std::function<void(Frame)>& send) {
  if (!current_) {
    const std::lock_guard lock(mutex_);
    if (queue_.empty()) return false;
    current_ = std::move(queue_.front());
    queue_.pop_front();
    offset_ = 0;
  }
  const auto head = std::as_bytes(std::span(current_->head));
  Frame frame;
  frame.header.kind = FrameKind::kMessage;
  frame.header.total = head.size() + current_->body.size();
  frame.header.offset = offset_;
  if (offset_ >= head.size()) {
    frame.data = frameOf(current_->body, offset_ - head.size());
  } else if (head.size() - offset_ <= kFramePrefixBytes) {
    frame.prefix = head.subspan(offset_);
    frame.data = frameOf(current_->body, 0);
  } else {
    frame.data = frameOf(head, offset_);
  }
  send(frame);
  offset_ += frame.prefix.size() + frame.data.size();
  if (offset_ == frame.header.total) {
    bytes_ -= offset_;
    current_.reset();
  }
  return true;
}

bool Outbox::empty() {
  const std::lock_guard lock(mutex_);
  return !current_ && queue_.empty();
}

void Outbox::close() {
  const std::lock_guard lock(mutex_);
  closed_ = true;
  queue_.clear();
  bytes_ = 0;
  current_.reset();
}

std::optional<IncomingMessage> Inbox::receive(const Frame& frame) {
  const FrameHeader& header = frame.header;
  if (header.total > maxMessageBytes_) {
    throw Error(code::kTooLarge, text("it announced a message of ", header.total,
                                      " bytes, past the limit of ", maxMessageBytes_));
  }
  if (!message_.data) message_ = {std::make_unique_for_overwrite<std::byte[]>(header.total), header.total};
  const uint64_t length = frame.prefix.size() + frame.data.size();
  if (header.total != message_.size || header.offset != offset_ || !fits(offset_, length, message_.size)) {
    throw Error(code::kEngineError, text("it sent ", length, " bytes at offset ", header.offset,
                                         " of a message of ", header.total, ", out of sequence"));
  }
  std::byte* next = std::copy(frame.prefix.begin(), frame.prefix.end(), message_.data.get() + offset_);
  std::copy(frame.data.begin(), frame.data.end(), next);
  offset_ += length;
  if (offset_ < message_.size) return std::nullopt;
  offset_ = 0;
  return std::exchange(message_, {});
}

}  // namespace hcomd::ucx
