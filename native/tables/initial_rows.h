#pragma once

#include <vector>

#include "tables/table_shape.h"

namespace hcomd {

// The rows that keys start with: zeros, unless the table has an `init`. They are part of the storage format,
// as an index table's unwritten rows are made anew at each start. So only +, -, *, / and sqrt are used, which
// give the same bits on every machine.
class InitialRows {
 public:
  explicit InitialRows(const TableShape& shape);

  // Encoded, and valid until the next call. `word` is as `Keys::wordAt` gives it.
  const std::byte* of(uint64_t word);

 private:
  const TableShape& shape_;
  std::vector<uint32_t> noise_;
  std::vector<float> values_;
  std::vector<std::byte> row_;
};

}  // namespace hcomd
