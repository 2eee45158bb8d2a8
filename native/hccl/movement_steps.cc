// Ops that only move data go as bytes, so that every chip takes every dtype.
#include "hccl/steps.h"
#include "memory/shared_file.h"

namespace hcomd::hccl {
namespace {

constexpr cann::DataType kBytes = cann::DataType::kInt8;

class Movement {
 public:
  Movement(const StepContext& context, const Operation& operation)
      : context_(context),
        library_(context.library),
        comm_(context.comm),
        self_(operation.self),
        root_(operation.root),
        shareBytes_(memberShare(context.chunkBytes, operation.size())),
        sends_(operation.sends.begin(), operation.sends.end()),
        receives_(operation.receives.begin(), operation.receives.end()) {}

  void barrier() {
    context_.submit(
        {.call = [this](void*, void*,
                        cann::Stream stream) { HCOMD_CALL(library_, HcclBarrier, comm_, stream); }},
        1);
  }

  void broadcast() {
    // A root that broadcasts in place need not list itself.
    Cursor& source = *std::ranges::max_element(sends_, {}, &Cursor::leftBytes);
    submitEach(context_, context_.longestPairBytes, context_.chunkBytes, [&](uint64_t bytes) {
      Step step{.oneBuffer = true};
      source.moveInto(step.input, bytes);
      receives_[root_].moveInto(step.output, bytes);
      step.call = [this, bytes](void* buffer, void*, cann::Stream stream) {
        HCOMD_CALL(library_, HcclBroadcast, buffer, bytes, kBytes, root_, comm_, stream);
      };
      return step;
    });
  }

  // Scatter, allgather(v) and alltoall: the members' parts lie end to end.
  void packed() {
    const bool gathers = context_.call == Call::kAllGather || context_.call == Call::kAllGatherV;
    const auto sources = gathers ? std::span(&sends_[self_], 1) : std::span(sends_);
    submitEach(context_, context_.longestPairBytes, shareBytes_, [&](uint64_t bytes) {
      Step step;
      Layout::fill(step.input, sources, bytes, 1);
      Layout landing = Layout::fill(step.output, receives_, bytes, 1);
      step.call = [this, bytes, landing = std::move(landing)](void* input, void* output,
                                                              cann::Stream stream) {
        callPacked(input, output, bytes, landing, stream);
      };
      return step;
    });
  }

  // Any op at all, as rounds of HcclAlltoAllV.
  void exchange() {
    submitEach(context_, context_.longestPairBytes, shareBytes_, [&](uint64_t bytes) {
      Step step;
      Layout sent = fillAligned(step.input, sends_, bytes);
      Layout landing = fillAligned(step.output, receives_, bytes);
      step.call = [this, sent = std::move(sent), landing = std::move(landing)](void* input, void* output,
                                                                               cann::Stream stream) {
        HCOMD_CALL(library_, HcclAlltoAllV, input, sent.counts.data(), sent.offsets.data(), kBytes, output,
                   landing.counts.data(), landing.offsets.data(), kBytes, comm_, stream);
      };
      return step;
    });
  }

  // At most one pair has anything to send, which may be a member and itself.
  void pointToPoint() {
    for (size_t peer = 0; peer < sends_.size(); peer++) {
      const uint64_t total = std::max(sends_[peer].leftBytes(), receives_[peer].leftBytes());
      submitEach(context_, total, context_.chunkBytes, [&](uint64_t bytes) {
        Step step{.oneBuffer = true};
        const bool sends = sends_[peer].moveInto(step.input, bytes) > 0;
        receives_[peer].moveInto(step.output, bytes);
        if (peer == self_) return step;
        step.call = [this, bytes, peer, sends](void* buffer, void*, cann::Stream stream) {
          if (sends) {
            HCOMD_CALL(library_, HcclSend, buffer, bytes, kBytes, peer, comm_, stream);
          } else {
            HCOMD_CALL(library_, HcclRecv, buffer, bytes, kBytes, peer, comm_, stream);
          }
        };
        return step;
      });
    }
  }

 private:
  // Starts each member's part where the device can copy it without the host. One that is not aligned
  // itself can be copied so only together with the part that it follows in memory.
  static Layout fillAligned(Window& window, std::span<Cursor> cursors, uint64_t mostBytes) {
    Layout layout;
    for (Cursor& cursor : cursors) {
      const uintptr_t start = cursor.nextPiece().address;
      const bool follows = start % cann::kCopyAlignment != 0 && !window.pieces.empty() &&
                           window.pieces.back().piece.address + window.pieces.back().piece.bytes == start;
      if (cursor.leftBytes() > 0 && !follows) window.bytes = roundUp(window.bytes, cann::kCopyAlignment);
      layout.offsets.push_back(window.bytes);
      layout.counts.push_back(cursor.moveInto(window, mostBytes));
    }
    return layout;
  }

  void callPacked(void* input, void* output, uint64_t bytes, const Layout& landing, cann::Stream stream) {
    if (context_.call == Call::kScatter) {
      HCOMD_CALL(library_, HcclScatter, input, output, bytes, kBytes, root_, comm_, stream);
    } else if (context_.call == Call::kAllGather) {
      HCOMD_CALL(library_, HcclAllGather, input, output, bytes, kBytes, comm_, stream);
    } else if (context_.call == Call::kAllGatherV) {
      HCOMD_CALL(library_, HcclAllGatherV, input, landing.counts[self_], output, landing.counts.data(),
                 landing.offsets.data(), kBytes, comm_, stream);
    } else {
      HCOMD_CALL(library_, HcclAlltoAll, input, bytes, kBytes, output, bytes, kBytes, comm_, stream);
    }
  }

  const StepContext& context_;
  const Library& library_;
  const cann::Comm comm_;
  const size_t self_;
  const size_t root_;
  const uint64_t shareBytes_;
  std::vector<Cursor> sends_;
  std::vector<Cursor> receives_;
};

}  // namespace

void submitMovement(const StepContext& context, const Operation& operation) {
  Movement movement(context, operation);
  switch (context.call) {
    case Call::kBarrier:
      return movement.barrier();
    case Call::kBroadcast:
      return movement.broadcast();
    case Call::kAlltoAllV:
      return movement.exchange();
    case Call::kSend:
      return movement.pointToPoint();
    default:
      return movement.packed();
  }
}

}  // namespace hcomd::hccl
