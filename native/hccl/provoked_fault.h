#pragma once

#include "hccl/pipeline.h"

namespace hcomd::hccl {

// For hcomd doctor, in a process of its own: queues copies from memory that it then frees. The pipeline
// should throw. If it does not, this gives whether the last copy's bytes came all the same, so that nothing
// failed.
bool copyFromFreedMemory(Pipeline& pipeline);

}  // namespace hcomd::hccl
