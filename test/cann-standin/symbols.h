#pragma once

#include "hccl/abi.h"

namespace standin {

using namespace hcomd::cann;

enum class Model : uint8_t { k910, kA2, kCann9, k310P };

// From CANN_STANDIN.
[[gnu::visibility("default")]] Model model();
// The implementations, wrapped so that they throw nothing and take injected faults.
[[gnu::visibility("default")]] const Functions& functions();

}  // namespace standin
