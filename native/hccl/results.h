#pragma once

#include "error.h"
#include "hccl/abi.h"

namespace hcomd::hccl {

// Our error for a failed call into CANN. `libraryMessage` may be null.
Error failure(cann::Result result, const char* call, const char* libraryMessage);
Error failure(cann::AclResult result, const char* call, const char* libraryMessage);

}  // namespace hcomd::hccl
