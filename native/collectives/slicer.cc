#include "collectives/slicer.h"

#include <algorithm>
#include <numeric>

namespace hcomd {
namespace {

// Up to `length` bytes at `offset`, as far as `memory` goes.
Memory clipped(Memory memory, uint64_t offset, uint64_t length) {
  const uint64_t begin = std::min(offset, memory.bytes);
  return memory.part(begin, std::min(length, memory.bytes - begin));
}

}  // namespace

Slicer::Slicer(const Operation& operation, uint64_t chunkBytes)
    : operation_(operation), chunkBytes_(chunkBytes) {
  const auto& counts = operation.counts;
  end_ = (counts.empty() ? operation.count : *std::max_element(counts.begin(), counts.end())) *
         sizeOf(operation.dtype);
}

uint64_t Slicer::totalBytes(const Operation& operation) {
  const auto& counts = operation.counts;
  return (counts.empty() ? operation.count : std::reduce(counts.begin(), counts.end())) *
         sizeOf(operation.dtype);
}

Slice Slicer::next(Schedule& schedule) {
  return operation_.counts.empty() ? nextOfVector(schedule) : nextOfBlocks(schedule);
}

Slice Slicer::nextOfVector(Schedule& schedule) {
  const uint64_t bytes = std::min(chunkBytes_ * operation_.size(), end_ - position_);
  Memory input = clipped(operation_.input, position_, bytes);
  Memory output = clipped(operation_.output, position_, bytes);
  position_ += bytes;
  schedule.setWork(bytes);

  Slice slice;
  if (!operation_.tensors.empty()) {
    // Taken whether or not this slice needs it, as a later one may.
    if (operation_.tensors.size() > 1) slice.staging = schedule.scratch(bytes);
    const Pieces parts = takeTensorParts(bytes);
    input = output = parts.size() == 1 ? parts[0] : slice.staging;
    if (parts.size() > 1) {
      schedule.pack(parts, slice.staging);
      slice.tensorParts = parts;
    }
  }
  slice.inputs = shares(input);
  slice.outputs = shares(output);
  return slice;
}

Slice Slicer::nextOfBlocks(Schedule& schedule) {
  const bool scatters = reduces(operation_.op);
  Pieces everyones;
  uint64_t blockOffset = 0;
  for (const uint64_t count : operation_.counts) {
    const uint64_t blockBytes = count * sizeOf(operation_.dtype);
    const Memory block = (scatters ? operation_.input : operation_.output).part(blockOffset, blockBytes);
    everyones.push_back(clipped(block, position_, chunkBytes_));
    blockOffset += blockBytes;
  }
  Pieces ours(operation_.size());
  ours[operation_.self] =
      (scatters ? operation_.output : operation_.input)
          .part(everyones[operation_.self].bytes > 0 ? position_ : 0, everyones[operation_.self].bytes);
  position_ += chunkBytes_;
  schedule.setWork(bytesOf(everyones));
  return scatters ? Slice{everyones, ours} : Slice{ours, everyones};
}

Pieces Slicer::takeTensorParts(uint64_t bytes) {
  Pieces parts;
  while (bytes > 0) {
    const Memory tensor = operation_.tensors.at(tensor_);
    const Memory part = clipped(tensor, tensorOffset_, bytes);
    if (part.bytes > 0) parts.push_back(part);
    bytes -= part.bytes;
    tensorOffset_ += part.bytes;
    if (tensorOffset_ == tensor.bytes) {
      tensor_++;
      tensorOffset_ = 0;
    }
  }
  return parts;
}

Pieces Slicer::shares(Memory stretch) const {
  const size_t members = operation_.size();
  const uint64_t shareBytes = wholeCacheLines((stretch.bytes + members - 1) / members);
  Pieces cut;
  cut.reserve(members);
  for (size_t member = 0; member < members; member++) {
    cut.push_back(clipped(stretch, member * shareBytes, shareBytes));
  }
  return cut;
}

}  // namespace hcomd
