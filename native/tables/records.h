#pragma once

#include <span>

#include "tables/row_layout.h"

namespace hcomd {

// One row's columns, at any alignment. Null state is zeros.
struct RowColumns {
  const std::byte* value = nullptr;
  const std::byte* state = nullptr;
};

// A view of whole rows as they travel and are stored: all the values, then all the state, then any times of
// last write. Their length says whether they have times.
template <typename Byte>
class Records {
 public:
  Records(const RowLayout& row, size_t count, std::span<Byte> bytes)
      : valueBytes_(row.valueBytes()),
        stateBytes_(row.stateBytes),
        count_(count),
        bytes_(bytes.data()),
        timed_(bytes.size() == count * row.recordBytes(true)) {
    if (bytes.size() != count * row.recordBytes(timed_))
      throw Error(code::kInvalidRequest, text(bytes.size(), " bytes are not ", count, " rows of this table"));
  }

  bool timed() const { return timed_; }
  Byte* valueAt(size_t i) const { return bytes_ + i * valueBytes_; }
  Byte* stateAt(size_t i) const { return valueAt(count_) + i * stateBytes_; }
  Byte* times() const { return stateAt(count_); }

 private:
  size_t valueBytes_;
  size_t stateBytes_;
  size_t count_;
  Byte* bytes_;
  bool timed_;
};

}  // namespace hcomd
