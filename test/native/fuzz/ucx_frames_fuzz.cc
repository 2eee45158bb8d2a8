// Any sequence of frames is either refused, or gives exactly the bytes that were sent.
#include <list>

#include "fuzz/input.h"
#include "links/ucx/block_streams.h"
#include "links/ucx/message_streams.h"

namespace hcomd::fuzz {
namespace {

using Bytes = std::vector<std::byte>;

void feedMessages(Input& input) {
  ucx::Inbox inbox(4096);
  Bytes sent;
  uint64_t total = 0;
  while (!input.empty()) {
    const Bytes prefix = input.bytes(input.byte() % 8);
    const Bytes data = input.bytes(input.byte());
    ucx::Frame frame{{}, prefix, data};
    frame.header.total = total = input.number(total);
    frame.header.offset = input.number(sent.size());
    const std::optional<IncomingMessage> message = inbox.receive(frame);
    sent.insert(sent.end(), prefix.begin(), prefix.end());
    sent.insert(sent.end(), data.begin(), data.end());
    if (!message) continue;
    require(std::ranges::equal(sent, std::span(message->data.get(), message->size)));
    sent.clear();
  }
}

class BlockFeeder {
 public:
  void step(Input& input) {
    switch (input.byte() % 5) {
      case 0:
        return receiveBlock(input);
      case 1:
        return streams_.receive({{.kind = ucx::FrameKind::kGrant, .total = input.number(0)}});
      case 2:
        ++expected_;
        return streams_.expect(buffers_.emplace_back(input.byte() + 1));
      case 3:
        return take();
      default:
        streams_.offer(buffers_.emplace_back(input.byte() + 1));
        while (const auto frame = streams_.nextFrame()) require(frame->data.size() <= ucx::kFrameDataBytes);
    }
  }

 private:
  void receiveBlock(Input& input) {
    const Bytes data = input.bytes(input.byte());
    ucx::Frame frame{{.kind = ucx::FrameKind::kBlock}, {}, data};
    frame.header.total = total_ = input.number(total_);
    frame.header.offset = input.number(offset_);
    streams_.receive(frame);
    offset_ = (offset_ + data.size()) % total_;
    sent_.insert(sent_.end(), data.begin(), data.end());
  }

  void take() {
    const auto block = expected_ > 0 ? streams_.take(1) : std::nullopt;
    if (!block) return;
    --expected_;
    require(fits(takenBytes_, block->size(), sent_.size()));
    require(std::ranges::equal(*block, std::span(sent_).subspan(takenBytes_, block->size())));
    takenBytes_ += block->size();
  }

  ucx::BlockStreams streams_{1};
  std::list<Bytes> buffers_;
  Bytes sent_;
  uint64_t total_ = 0;
  uint64_t offset_ = 0;
  uint64_t takenBytes_ = 0;
  size_t expected_ = 0;
};

}  // namespace

void run(Input& input) {
  if (input.byte() % 2 == 0) return feedMessages(input);
  BlockFeeder feeder;
  while (!input.empty()) feeder.step(input);
}

}  // namespace hcomd::fuzz
