#pragma once

#include <algorithm>
#include <vector>

#include "collectives/operation.h"

namespace hcomd::hccl {

// The buffer of one call into HCCL, and the pieces of the job's memory that it stands for.
struct Window {
  struct Placed {
    Memory piece;
    uint64_t offset;
  };

  // Joins a piece to the one before where it can, so that contiguous memory stays one piece.
  void append(const Memory& piece) {
    Placed* last = pieces.empty() ? nullptr : &pieces.back();
    if (last != nullptr && last->piece.onDevice == piece.onDevice &&
        last->piece.address + last->piece.bytes == piece.address &&
        last->offset + last->piece.bytes == bytes) {
      last->piece.bytes += piece.bytes;
    } else {
      pieces.push_back({piece, bytes});
    }
    bytes += piece.bytes;
  }

  std::vector<Placed> pieces;
  uint64_t bytes = 0;
};

// Hands out a list of pieces as one run of bytes.
class Cursor {
 public:
  explicit Cursor(Pieces pieces) : pieces_(std::move(pieces)) {
    for (const Memory& piece : pieces_) leftBytes_ += piece.bytes;
  }

  uint64_t leftBytes() const { return leftBytes_; }

  // Empty at the end.
  Memory nextPiece() const { return next_ < pieces_.size() ? pieces_[next_] : Memory{}; }

  // Appends the next `mostBytes`, or what is left, and returns how many that was.
  uint64_t moveInto(Window& window, uint64_t mostBytes) {
    const uint64_t moved = std::min(mostBytes, leftBytes_);
    for (uint64_t wanted = moved; wanted > 0;) {
      Memory& piece = pieces_[next_];
      const uint64_t bytes = std::min(wanted, piece.bytes);
      if (bytes > 0) window.append(piece.part(0, bytes));
      piece = piece.part(bytes, piece.bytes - bytes);
      if (piece.bytes == 0) next_++;
      wanted -= bytes;
    }
    leftBytes_ -= moved;
    return moved;
  }

 private:
  Pieces pieces_;
  size_t next_ = 0;
  uint64_t leftBytes_ = 0;
};

}  // namespace hcomd::hccl
