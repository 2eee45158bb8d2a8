#pragma once

#include "hccl/abi.h"

namespace standin {

using namespace hcomd::cann;

enum class Model : uint8_t { k910, kA2, kA3, kCann9, k310P };

// Calls that hcomd must not rely on. They are here so that one that does fails as it would on a device.
#define STANDIN_PITFALL_FUNCTIONS(X)                         \
  X(aclrtCreateContext, AclResult(Context*, int32_t device)) \
  X(aclrtCreateEvent, AclResult(Event*))

struct AllFunctions : Functions {
#define MEMBER(symbol, type) Pointer<type> symbol = nullptr;
  STANDIN_PITFALL_FUNCTIONS(MEMBER)
#undef MEMBER
};

// From CANN_STANDIN.
[[gnu::visibility("default")]] Model model();
// The implementations, wrapped so that they throw nothing and take injected faults.
[[gnu::visibility("default")]] const AllFunctions& functions();

}  // namespace standin
