#include "hccl/results.h"

#include <span>

namespace hcomd::hccl {
namespace {

using cann::Result;

template <typename Code>
struct Meaning {
  Code result;
  const char* name;
  const char* remedy;
  const char* code = code::kEngineError;
};

constexpr const char* kReport = "run hcomd doctor, and report it with CANN's log from ~/ascend/log";
constexpr const char* kFreeMemory =
    "drop device regions, or lower the group's hccl.bufferMiB: a communicator takes twice that";
constexpr const char* kCheckDevice = "check the device with npu-smi info, and that the driver matches CANN";
constexpr const char* kCheckRoce = "check the devices' addresses and links with hccn_tool, then retry";
constexpr const char* kRetry = "retry; the next job makes a new communicator";

constexpr Meaning<Result> kHcclMeanings[] = {
    {Result::kParameter, "HCCL_E_PARA",
     "check the group's options, and the rank table with hcomd topology; Ascend 950 takes only version 2.0"},
    {Result::kPointer, "HCCL_E_PTR", kReport},
    {Result::kMemory, "HCCL_E_MEMORY", kFreeMemory},
    {Result::kInternal, "HCCL_E_INTERNAL", kReport},
    {Result::kNotSupported, "HCCL_E_NOT_SUPPORT",
     "this CANN lacks the op or dtype on this chip; send \"engine\": \"host\", and report it"},
    {Result::kNotFound, "HCCL_E_NOT_FOUND",
     "a peer may not have reached link setup (EI0006); look at /v1/cluster and the peers' logs"},
    {Result::kUnavailable, "HCCL_E_UNAVAIL",
     "another process may hold the device's port (16666), or the rank table's device_id is not this NPU's "
     "physical id; set device_port in the rank table, or leave --device out"},
    {Result::kSyscall, "HCCL_E_SYSCALL", "check the process's limits on open files and locked memory"},
    {Result::kTimeout, "HCCL_E_TIMEOUT",
     "a peer did not answer; look at the peers' logs, and that the rank table's status is \"completed\""},
    {Result::kOpenFile, "HCCL_E_OPEN_FILE_FAILURE", "check that the rank table is still there and readable"},
    {Result::kTcpConnect, "HCCL_E_TCP_CONNECT",
     "the host port (60000 plus the NPU's physical id) may be taken (EJ0003); set HCCL_IF_BASE_PORT, and "
     "HCCL_IF_IP to an address that the peers reach"},
    {Result::kRoceConnect, "HCCL_E_ROCE_CONNECT", kCheckRoce},
    {Result::kTcpTransfer, "HCCL_E_TCP_TRANSFER",
     "a peer closed its connection; look at its log, then retry"},
    {Result::kRoceTransfer, "HCCL_E_ROCE_TRANSFER", kCheckRoce},
    {Result::kRuntime, "HCCL_E_RUNTIME", kCheckDevice},
    {Result::kDriver, "HCCL_E_DRV", kCheckDevice},
    {Result::kProfiling, "HCCL_E_PROFILING", "turn CANN's profiling off"},
    {Result::kCce, "HCCL_E_CCE", "check that CANN's kernel package for this chip is installed"},
    {Result::kNetwork, "HCCL_E_NETWORK", kCheckRoce},
    {Result::kAgain, "HCCL_E_AGAIN", kRetry},
    {Result::kRemote, "HCCL_E_REMOTE", "a peer or the link to it failed; look at /v1/cluster, then retry"},
    {Result::kSuspending, "HCCL_E_SUSPENDING", kRetry},
    {Result::kRetryFailed, "HCCL_E_OPRETRY_FAIL", kCheckRoce},
    {Result::kOutOfMemory, "HCCL_E_OOM", kFreeMemory, code::kOutOfMemory},
    {Result::kInStatus, "HCCL_E_IN_STATUS", kRetry},
};

constexpr Meaning<cann::AclResult> kAclMeanings[] = {
    {cann::kAclInvalidParameter, "ACL_ERROR_INVALID_PARAM", kReport},
    {cann::kAclUninitialised, "ACL_ERROR_UNINITIALIZE", kReport},
    {cann::kAclRepeatedInit, "ACL_ERROR_REPEAT_INITIALIZE", kReport},
    {cann::kAclBadAlloc, "ACL_ERROR_BAD_ALLOC", kFreeMemory, code::kOutOfMemory},
    {cann::kAclInvalidDevice, "ACL_ERROR_RT_INVALID_DEVICEID",
     "compare the rank table's device_id and ASCEND_RT_VISIBLE_DEVICES with npu-smi info"},
    {cann::kAclNoContext, "ACL_ERROR_RT_CONTEXT_NULL", kReport},
    {cann::kAclForeignStream, "ACL_ERROR_RT_STREAM_CONTEXT", kReport},
    {cann::kAclUnaligned, "ACL_ERROR_RT_ADDR_UNALIGNED", kReport},
    {cann::kAclStreamAborted, "ACL_ERROR_RT_STREAM_ABORT", kRetry},
    {cann::kAclNotSupported, "ACL_ERROR_RT_FEATURE_NOT_SUPPORT",
     "the chip, or this CANN or driver, lacks the feature"},
    {cann::kAclAllocation, "ACL_ERROR_RT_MEMORY_ALLOCATION", kFreeMemory, code::kOutOfMemory},
    {cann::kAclNoDevice, "ACL_ERROR_RT_NO_DEVICE", kCheckDevice},
    {cann::kAclNoPermission, "ACL_ERROR_RT_NO_PERMISSION", "give this user access to /dev/davinci*"},
    {cann::kAclDeviceOutOfMemory, "ACL_ERROR_RT_DEVICE_OOM", kFreeMemory, code::kOutOfMemory},
    {cann::kAclInternal, "ACL_ERROR_RT_INTERNAL_ERROR", kReport},
    {cann::kAclStreamTimeout, "ACL_ERROR_RT_STREAM_SYNC_TIMEOUT", kCheckDevice},
    {cann::kAclEventTimeout, "ACL_ERROR_RT_EVENT_SYNC_TIMEOUT", kCheckDevice},
};

template <typename Code>
Error describe(std::span<const Meaning<Code>> meanings, Meaning<Code> found, const char* call,
               const char* libraryMessage) {
  for (const auto& meaning : meanings) {
    if (meaning.result == found.result) found = meaning;
  }
  const int number = static_cast<int>(found.result);
  std::string detail = text(call, " failed with ", found.name, " (", number, "); ", found.remedy);
  if (libraryMessage && *libraryMessage) detail += text(". CANN says: ", libraryMessage);
  Error error(found.code, detail);
  error.hcclResult = number;
  return error;
}

// ACL has hundreds of codes; the first digit gives their kind.
const char* aclKind(cann::AclResult result) {
  switch (result / 100000) {
    case 1:
      return "an ACL usage error";
    case 2:
      return "an ACL resource error";
    default:
      return "an ACL device or driver error";
  }
}

}  // namespace

Error failure(Result result, const char* call, const char* libraryMessage) {
  return describe<Result>(kHcclMeanings, {result, "an unknown HcclResult", kReport}, call, libraryMessage);
}

Error failure(cann::AclResult result, const char* call, const char* libraryMessage) {
  return describe<cann::AclResult>(kAclMeanings, {result, aclKind(result), kReport}, call, libraryMessage);
}

}  // namespace hcomd::hccl
