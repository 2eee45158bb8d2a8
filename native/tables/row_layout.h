#pragma once

#include <array>
#include <string_view>

#include "kernels/dtype.h"

namespace hcomd {

// How a table keeps its values. It is not a tensor's dtype, though today each has one of the same name.
enum class Encoding : uint8_t { kFloat32, kFloat16, kBfloat16 };
inline constexpr std::array<std::string_view, 3> kEncodingNames = {"float32", "float16", "bfloat16"};

// A row is what a shard stores under a key; a vector is what a lookup gives for it. The other half of this
// description is src/base/addon/layout.ts.
struct RowLayout {
  Encoding encoding = Encoding::kFloat32;
  uint32_t dim = 0;

  Dtype vectorDtype() const {
    constexpr std::array kDtypes = {Dtype::kFloat32, Dtype::kFloat16, Dtype::kBfloat16};
    return kDtypes[static_cast<size_t>(encoding)];
  }

  // In a reply, and in an owner's answer.
  size_t vectorBytes() const { return dim * sizeOf(vectorDtype()); }
  // The encoded value: the stride of the column that lookups read.
  size_t valueBytes() const { return vectorBytes(); }
  // All its columns, as they are in a change, the journal and a checkpoint.
  size_t recordBytes() const { return valueBytes(); }
};

}  // namespace hcomd
