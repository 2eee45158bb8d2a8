#pragma once

#include <cstdint>

#include "collectives/operation.h"
#include "collectives/schedule.h"

namespace hcomd {

// A stretch of an operation's vector with one share per member: the elements that this member reduces, or
// contributes to a gather. A side that this rank lacks, or has only its own share of, is empty elsewhere.
struct Slice {
  Pieces inputs;
  Pieces outputs;
  // When the slice spans several fused tensors: those parts, and the scratch that they are reduced in.
  Pieces tensorParts{};
  Memory staging{};
};

// Cuts allreduce, reduce, broadcast, reducescatter(v) or allgather(v) into slices, with no share longer
// than `chunkBytes` or than the same member's share of an earlier slice.
class Slicer {
 public:
  Slicer(const Operation& operation, uint64_t chunkBytes);

  // The vector's length: the sum of the work of all slices.
  static uint64_t totalBytes(const Operation& operation);

  bool done() const { return position_ >= end_; }
  // Sets the schedule's work, and adds the packing of fused tensors to it.
  Slice next(Schedule& schedule);

 private:
  Slice nextOfVector(Schedule& schedule);
  Slice nextOfBlocks(Schedule& schedule);
  Pieces takeTensorParts(uint64_t bytes);
  Pieces shares(Memory stretch) const;

  const Operation& operation_;
  const uint64_t chunkBytes_;
  // Bytes into the vector, or into each member's block where the op has `counts`.
  uint64_t position_ = 0;
  uint64_t end_ = 0;
  size_t tensor_ = 0;
  uint64_t tensorOffset_ = 0;
};

}  // namespace hcomd
