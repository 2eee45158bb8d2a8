#pragma once

#include "kernels/encoding.h"

namespace hcomd {

// Unix time.
using TimeMs = int64_t;

// A row is what a shard stores under a key; a vector is what a lookup gives for it. The other half of this
// description is src/base/addon/layout.ts.
struct RowLayout {
  Encoding encoding = Encoding::kFloat32;
  uint32_t dim = 0;
  // Of its optimizer's state.
  uint32_t stateBytes = 0;

  bool quantized() const { return encoding >= Encoding::kInt8; }
  // The encoded value: the stride of the column that lookups read, and of an owner's answer.
  size_t valueBytes() const { return encodedBytes(encoding, dim); }
  // In a reply.
  size_t vectorBytes() const { return quantized() ? dim * sizeof(float) : valueBytes(); }
  // All its columns, as they are in a change, the journal and a checkpoint.
  size_t recordBytes(bool timed) const { return valueBytes() + stateBytes + (timed ? sizeof(TimeMs) : 0); }
};

}  // namespace hcomd
