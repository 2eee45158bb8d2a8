#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

#include "error.h"
#include "kernels/dtype.h"
#include "kernels/reduction.h"

namespace hcomd {

enum class Op : uint8_t {
  kAllreduce,
  kReduce,
  kReduceScatter,
  kReduceScatterV,
  kBroadcast,
  kAllgather,
  kAllgatherV,
  kGather,
  kScatter,
  kAlltoall,
  kAlltoallV,
  kAlltoallVC,
  kGatherAlltoallV,
  kSendRecv,
  kBarrier,
  // The two types of transfer. `root` is the rank whose job it is.
  kRead,
  kWrite,
};

inline constexpr std::array<std::string_view, 17> kOpNames = {
    "allreduce",       "reduce",   "reducescatter", "reducescatterv", "broadcast", "allgather",
    "allgatherv",      "gather",   "scatter",       "alltoall",       "alltoallv", "alltoallvc",
    "gatheralltoallv", "sendrecv", "barrier",       "read",           "write"};

constexpr bool reduces(Op op) { return op <= Op::kReduceScatterV; }

// Bytes in this rank's heap or on its device. The address is a number because the host may not follow a
// device's, and because a plan describes memory that does not exist.
struct Memory {
  uintptr_t address = 0;
  uint64_t bytes = 0;
  bool onDevice = false;

  static Memory of(std::span<std::byte> host) {
    return {reinterpret_cast<uintptr_t>(host.data()), host.size()};
  }

  std::byte* data() const { return reinterpret_cast<std::byte*>(address); }
  std::span<std::byte> span() const { return {data(), bytes}; }

  Memory part(uint64_t offset, uint64_t length) const {
    if (!fits(offset, length, bytes)) {
      throw Error(code::kOutOfRange, text(length, " bytes at offset ", offset, " do not fit in ", bytes));
    }
    return {address + offset, length, onDevice};
  }
};

using Pieces = std::vector<Memory>;

// One rank's task in a collective or transfer, for any engine. The members have agreed on it, and whoever
// hands it to an engine keeps its memory pinned until the engine returns. A job is a list of these: one,
// or one per segment of a fused allreduce.
struct Operation {
  Op op = Op::kBarrier;
  Dtype dtype = Dtype::kUint8;
  Reduction reduction = Reduction::kSum;

  // World ranks, ascending. `self`, `root` and the per-member lists below go by position in it.
  std::vector<Rank> members;
  size_t self = 0;
  size_t root = 0;

  // All that this rank reads and all that it writes; empty where it does neither, and in transfers. They
  // are the same memory (allreduce, reduce and broadcast only) or do not overlap.
  Memory input;
  Memory output;

  // In elements, as HCCL means it. Zero for the uneven ops and transfers.
  uint64_t count = 0;
  // Each member's elements in reducescatter(v) and allgather(v), packed in group order.
  std::vector<uint64_t> counts;

  // For every op that does not reduce: what goes to each member and where each member's bytes land, this
  // rank included. No piece is empty. A sender's list and its receiver's have the same lengths in the same
  // order. Only gatheralltoallv and transfers have several pieces per member; gatheralltoallv's land end to
  // end.
  std::vector<Pieces> sends;
  std::vector<Pieces> receives;

  // A fused allreduce reduces these in place, and has no `input` or `output`. `count` is their total.
  Pieces tensors;

  // What this operation adds to the job's doneBytes on this rank by the time it ends.
  uint64_t totalBytes = 0;

  size_t size() const { return members.size(); }
};

}  // namespace hcomd
