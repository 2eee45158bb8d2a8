#include "links/ucx/block_streams.h"

#include <algorithm>
#include <cstring>

namespace hcomd::ucx {

std::optional<Frame> BlockStreams::nextFrame() {
  Frame frame;
  frame.header.job = job_;
  if (expectedBytes_ > grantedBytes_ + kAheadBytes / 2) {
    frame.header.kind = FrameKind::kGrant;
    frame.header.total = grantedBytes_ = expectedBytes_;
    return frame;
  }
  if (offers_.empty()) return std::nullopt;
  const std::span<const std::byte> block = offers_.front();
  const uint64_t length = std::min<uint64_t>(block.size() - offerOffset_, kFrameDataBytes);
  // Grants lag the landings by under kAheadBytes, so a frame that has a landing always passes.
  if (sentBytes_ + length > grantedByPeerBytes_ + kAheadBytes) return std::nullopt;

  frame.header.kind = FrameKind::kBlock;
  frame.header.total = block.size();
  frame.header.offset = offerOffset_;
  frame.data = block.subspan(offerOffset_, length);
  sentBytes_ += length;
  offerOffset_ += length;
  if (offerOffset_ == block.size()) {
    offers_.pop_front();
    offerOffset_ = 0;
  }
  return frame;
}

void BlockStreams::expect(std::span<std::byte> landing) {
  landings_.push_back(landing);
  expectedBytes_ += landing.size();
  for (; awaitsBytes() && !early_.empty(); early_.pop_front()) {
    land(early_.front().blockBytes, early_.front().bytes);
  }
}

std::optional<std::span<const std::byte>> BlockStreams::take(Rank peer) {
  if (landings_.empty()) throw Error(code::kInternal, "a block was taken that had not been expected");
  const std::span<const std::byte> landing = landings_.front();
  if (fullLandings_ > 0) {
    landings_.pop_front();
    --fullLandings_;
    return landing;
  }
  if (!misfitBytes_) return std::nullopt;
  throw Error(code::kMismatch,
              text("rank ", peer, " sent a block of ", *misfitBytes_, " bytes where ", landing.size(),
                   " were expected"),
              {peer});
}

void BlockStreams::receive(const Frame& frame) {
  const FrameHeader& header = frame.header;
  if (header.kind == FrameKind::kGrant) {
    grantedByPeerBytes_ = header.total;
    return;
  }
  const uint64_t length = frame.data.size();
  if (arrivingOffset_ == 0) arrivingBlockBytes_ = header.total;
  if (length == 0 || header.total != arrivingBlockBytes_ || header.offset != arrivingOffset_ ||
      !fits(header.offset, length, header.total)) {
    throw Error(code::kEngineError, text("it sent ", length, " bytes at offset ", header.offset,
                                         " of a block of ", header.total, ", out of sequence"));
  }
  receivedBytes_ += length;
  if (receivedBytes_ > grantedBytes_ + kAheadBytes) {
    throw Error(code::kEngineError, "it sent more blocks than it had been granted room for");
  }
  arrivingOffset_ = (arrivingOffset_ + length) % header.total;

  if (awaitsBytes()) {
    land(header.total, frame.data);
  } else {
    early_.push_back({header.total, {frame.data.begin(), frame.data.end()}});
  }
}

void BlockStreams::land(uint64_t blockBytes, std::span<const std::byte> bytes) {
  const std::span<std::byte> landing = landings_[fullLandings_];
  if (!misfitBytes_ && blockBytes != landing.size()) misfitBytes_ = blockBytes;
  if (misfitBytes_) return;
  std::memcpy(landing.data() + landingOffset_, bytes.data(), bytes.size());
  landingOffset_ += bytes.size();
  if (landingOffset_ == landing.size()) {
    ++fullLandings_;
    landingOffset_ = 0;
  }
}

}  // namespace hcomd::ucx
