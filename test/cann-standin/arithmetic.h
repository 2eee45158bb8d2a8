#pragma once

#include <vector>

#include "runtime.h"

namespace standin {

// Refuses a dtype that the chip cannot move.
size_t elementBytes(DataType type);
// Refuses what the chip cannot reduce.
void requireReducible(DataType type, ReduceOp op);
// Folds the parts from the left into `result`.
void reduce(DataType type, ReduceOp op, const std::vector<std::vector<std::byte>>& parts, Bytes result);

}  // namespace standin
