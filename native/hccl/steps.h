#pragma once

#include <array>
#include <string_view>

#include "hccl/pipeline.h"

// Cuts an operation into steps of one HCCL call each.
namespace hcomd::hccl {

// The call that carries an operation: its own, or one from which it is composed on a chip that lacks that.
enum class Call : uint8_t {
  kAllReduce,
  kReduce,
  kReduceScatter,
  kReduceScatterV,
  kBroadcast,
  kScatter,
  kAllGather,
  kAllGatherV,
  kAlltoAll,
  kAlltoAllV,
  kSend,
  kBarrier,
};

inline constexpr std::array<std::string_view, 12> kCallNames = {
    "HcclAllReduce", "HcclReduce",    "HcclReduceScatter", "HcclReduceScatterV",
    "HcclBroadcast", "HcclScatter",   "HcclAllGather",     "HcclAllGatherV",
    "HcclAlltoAll",  "HcclAlltoAllV", "HcclSend",          "HcclBarrier"};

struct StepContext {
  const Library& library;
  cann::Comm comm;
  Call call;
  // The longest window.
  uint64_t chunkBytes;
  // The most that any member sends to any one member, from which all of them get the same number of steps.
  uint64_t longestPairBytes;
  // Takes each step with the share of the operation, up to 1, that is done when it has ended.
  std::function<void(Step step, double share)> submit;
};

void submitReduction(const StepContext& context, const Operation& operation);
void submitMovement(const StepContext& context, const Operation& operation);

// A member's part of a window that has one for each. It keeps every part aligned.
inline uint64_t memberShare(uint64_t chunkBytes, size_t members) {
  return chunkBytes / members / cann::kCopyAlignment * cann::kCopyAlignment;
}

// Where each member's elements lie in a window, as HCCL's uneven calls take it.
struct Layout {
  std::vector<uint64_t> counts;
  std::vector<uint64_t> offsets;

  // Appends up to `mostBytes` from each cursor.
  static Layout fill(Window& window, std::span<Cursor> cursors, uint64_t mostBytes, size_t elementBytes) {
    Layout layout;
    for (Cursor& cursor : cursors) {
      layout.offsets.push_back(window.bytes / elementBytes);
      layout.counts.push_back(cursor.moveInto(window, mostBytes) / elementBytes);
    }
    return layout;
  }
};

// Submits what `makeStep` gives, once for each `stepBytes` of `bytes`.
template <typename MakeStep>
void submitEach(const StepContext& context, uint64_t bytes, uint64_t stepBytes, const MakeStep& makeStep) {
  for (uint64_t done = 0; done < bytes;) {
    const uint64_t now = std::min(stepBytes, bytes - done);
    done += now;
    context.submit(makeStep(now), static_cast<double>(done) / static_cast<double>(bytes));
  }
}

}  // namespace hcomd::hccl
