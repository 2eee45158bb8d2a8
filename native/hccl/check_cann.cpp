// Compiled, never linked, by `npm run check:cann`: our declarations against an installed CANN's headers.
// CANN ships the executor and one-sided headers only in some releases; each is checked where it is found.
#define _GLIBCXX_USE_CXX11_ABI 0

#include <acl/acl.h>
#include <acl/error_codes/rt_error_codes.h>
#include <hccl/hccl.h>

#include <type_traits>

#include "hccl/abi.h"
#include "hccl/hcom_executor_abi.h"

namespace hcomd::cann {

// Rewrites one of our types in CANN's terms, so that whole signatures can be compared.
template <typename Ours>
struct Translate {
  using Type = Ours;
};
template <typename Ours>
using Theirs = typename Translate<Ours>::Type;

template <typename Ours>
struct Translate<Ours*> {
  using Type = Theirs<Ours>*;
};
template <typename Ours>
struct Translate<const Ours> {
  using Type = const Theirs<Ours>;
};
template <typename Ours>
struct Translate<Ours&> {
  using Type = Theirs<Ours>&;
};
template <typename Ours>
struct Translate<std::vector<Ours>> {
  using Type = std::vector<Theirs<Ours>>;
};
template <typename Ours>
struct Translate<std::function<Ours>> {
  using Type = std::function<Theirs<Ours>>;
};
template <typename Returned, typename... Parameters>
struct Translate<Returned(Parameters...)> {
  using Type = Theirs<Returned>(Theirs<Parameters>...);
};
// CANN writes 64 bits both as uint64_t and as unsigned long long.
template <>
struct Translate<unsigned long long> {
  using Type = uint64_t;
};

#define STANDS_FOR(ours, theirs) \
  template <>                    \
  struct Translate<ours> {       \
    using Type = ::theirs;       \
  };
#define SAME_TYPE(ours, theirs) \
  STANDS_FOR(ours, theirs)      \
  static_assert(sizeof(ours) == sizeof(::theirs) && alignof(ours) == alignof(::theirs), #theirs);
#define SAME_VALUE(ours, theirs) static_assert(static_cast<int64_t>(ours) == (theirs), #theirs);
#define SAME_FIELD(type, ours, theirs)                                                                    \
  static_assert(offsetof(type, ours) == offsetof(Theirs<type>, theirs) &&                                 \
                    std::is_same_v<Theirs<decltype(type::ours)>, Theirs<decltype(Theirs<type>::theirs)>>, \
                #theirs);
#define SAME_FUNCTION(symbol, type) \
  static_assert(std::is_same_v<Theirs<type>, Theirs<decltype(::symbol)>>, #symbol);

SAME_TYPE(Result, HcclResult)
SAME_VALUE(Result::kSuccess, HCCL_SUCCESS)
SAME_VALUE(Result::kParameter, HCCL_E_PARA)
SAME_VALUE(Result::kPointer, HCCL_E_PTR)
SAME_VALUE(Result::kMemory, HCCL_E_MEMORY)
SAME_VALUE(Result::kInternal, HCCL_E_INTERNAL)
SAME_VALUE(Result::kNotSupported, HCCL_E_NOT_SUPPORT)
SAME_VALUE(Result::kNotFound, HCCL_E_NOT_FOUND)
SAME_VALUE(Result::kUnavailable, HCCL_E_UNAVAIL)
SAME_VALUE(Result::kSyscall, HCCL_E_SYSCALL)
SAME_VALUE(Result::kTimeout, HCCL_E_TIMEOUT)
SAME_VALUE(Result::kOpenFile, HCCL_E_OPEN_FILE_FAILURE)
SAME_VALUE(Result::kTcpConnect, HCCL_E_TCP_CONNECT)
SAME_VALUE(Result::kRoceConnect, HCCL_E_ROCE_CONNECT)
SAME_VALUE(Result::kTcpTransfer, HCCL_E_TCP_TRANSFER)
SAME_VALUE(Result::kRoceTransfer, HCCL_E_ROCE_TRANSFER)
SAME_VALUE(Result::kRuntime, HCCL_E_RUNTIME)
SAME_VALUE(Result::kDriver, HCCL_E_DRV)
SAME_VALUE(Result::kProfiling, HCCL_E_PROFILING)
SAME_VALUE(Result::kCce, HCCL_E_CCE)
SAME_VALUE(Result::kNetwork, HCCL_E_NETWORK)
SAME_VALUE(Result::kAgain, HCCL_E_AGAIN)
SAME_VALUE(Result::kRemote, HCCL_E_REMOTE)
SAME_VALUE(Result::kSuspending, HCCL_E_SUSPENDING)

SAME_TYPE(DataType, HcclDataType)
SAME_VALUE(DataType::kInt8, HCCL_DATA_TYPE_INT8)
SAME_VALUE(DataType::kInt16, HCCL_DATA_TYPE_INT16)
SAME_VALUE(DataType::kInt32, HCCL_DATA_TYPE_INT32)
SAME_VALUE(DataType::kFloat16, HCCL_DATA_TYPE_FP16)
SAME_VALUE(DataType::kFloat32, HCCL_DATA_TYPE_FP32)
SAME_VALUE(DataType::kInt64, HCCL_DATA_TYPE_INT64)
SAME_VALUE(DataType::kUint64, HCCL_DATA_TYPE_UINT64)
SAME_VALUE(DataType::kUint8, HCCL_DATA_TYPE_UINT8)
SAME_VALUE(DataType::kUint16, HCCL_DATA_TYPE_UINT16)
SAME_VALUE(DataType::kUint32, HCCL_DATA_TYPE_UINT32)
SAME_VALUE(DataType::kFloat64, HCCL_DATA_TYPE_FP64)
SAME_VALUE(DataType::kBfloat16, HCCL_DATA_TYPE_BFP16)

SAME_TYPE(ReduceOp, HcclReduceOp)
SAME_VALUE(ReduceOp::kSum, HCCL_REDUCE_SUM)
SAME_VALUE(ReduceOp::kProd, HCCL_REDUCE_PROD)
SAME_VALUE(ReduceOp::kMax, HCCL_REDUCE_MAX)
SAME_VALUE(ReduceOp::kMin, HCCL_REDUCE_MIN)

SAME_TYPE(CopyKind, aclrtMemcpyKind)
SAME_VALUE(CopyKind::kHostToDevice, ACL_MEMCPY_HOST_TO_DEVICE)
SAME_VALUE(CopyKind::kDeviceToHost, ACL_MEMCPY_DEVICE_TO_HOST)
SAME_VALUE(CopyKind::kDeviceToDevice, ACL_MEMCPY_DEVICE_TO_DEVICE)
SAME_TYPE(MallocPolicy, aclrtMemMallocPolicy)
SAME_VALUE(MallocPolicy::kHugeFirst, ACL_MEM_MALLOC_HUGE_FIRST)
SAME_VALUE(MallocPolicy::kHugeOnly, ACL_MEM_MALLOC_HUGE_ONLY)
SAME_TYPE(EventStatus, aclrtEventRecordedStatus)
SAME_VALUE(EventStatus::kPending, ACL_EVENT_RECORDED_STATUS_NOT_READY)
SAME_VALUE(EventStatus::kDone, ACL_EVENT_RECORDED_STATUS_COMPLETE)

SAME_VALUE(kAclInvalidParameter, ACL_ERROR_INVALID_PARAM)
SAME_VALUE(kAclUninitialised, ACL_ERROR_UNINITIALIZE)
SAME_VALUE(kAclRepeatedInit, ACL_ERROR_REPEAT_INITIALIZE)
SAME_VALUE(kAclBadAlloc, ACL_ERROR_BAD_ALLOC)
SAME_VALUE(kAclInvalidDevice, ACL_ERROR_RT_INVALID_DEVICEID)
SAME_VALUE(kAclNoContext, ACL_ERROR_RT_CONTEXT_NULL)
SAME_VALUE(kAclForeignStream, ACL_ERROR_RT_STREAM_CONTEXT)
SAME_VALUE(kAclUnaligned, ACL_ERROR_RT_ADDR_UNALIGNED)
SAME_VALUE(kAclStreamAborted, ACL_ERROR_RT_STREAM_ABORT)
SAME_VALUE(kAclNotSupported, ACL_ERROR_RT_FEATURE_NOT_SUPPORT)
SAME_VALUE(kAclAllocation, ACL_ERROR_RT_MEMORY_ALLOCATION)
SAME_VALUE(kAclNoDevice, ACL_ERROR_RT_NO_DEVICE)
SAME_VALUE(kAclNoPermission, ACL_ERROR_RT_NO_PERMISSION)
SAME_VALUE(kAclDeviceOutOfMemory, ACL_ERROR_RT_DEVICE_OOM)
SAME_VALUE(kAclInternal, ACL_ERROR_RT_INTERNAL_ERROR)
SAME_VALUE(kAclStreamTimeout, ACL_ERROR_RT_STREAM_SYNC_TIMEOUT)
SAME_VALUE(kAclEventTimeout, ACL_ERROR_RT_EVENT_SYNC_TIMEOUT)

SAME_TYPE(RootInfo, HcclRootInfo)
SAME_TYPE(Package, aclCANNPackageName)
SAME_VALUE(Package::kCann, ACL_PKG_NAME_CANN)
SAME_TYPE(PackageVersion, aclCANNPackageVersion)
SAME_FIELD(PackageVersion, version, version)

// The configuration grows with each release, so its fields are compared and its size is not.
STANDS_FOR(CommConfig, HcclCommConfig)
SAME_VALUE(CommConfig::kMagic, HCCL_COMM_CONFIG_MAGIC_WORD)
SAME_VALUE(CommConfig::kUnset, HCCL_COMM_BUFFSIZE_CONFIG_NOT_SET)
SAME_VALUE(CommConfig::kUnset, HCCL_COMM_DETERMINISTIC_CONFIG_NOT_SET)
SAME_VALUE(CommConfig::kUnset, HCCL_COMM_TRAFFIC_CLASS_CONFIG_NOT_SET)
SAME_VALUE(CommConfig::kUnset, HCCL_COMM_SERVICE_LEVEL_CONFIG_NOT_SET)
SAME_VALUE(offsetof(CommConfig, bufferMiB), HCCL_COMM_CONFIG_INFO_BYTES)
SAME_FIELD(CommConfig, bufferMiB, hcclBufferSize)
SAME_FIELD(CommConfig, deterministic, hcclDeterministic)
SAME_FIELD(CommConfig, name, hcclCommName)
SAME_FIELD(CommConfig, udi, hcclUdi)
SAME_FIELD(CommConfig, expansionMode, hcclOpExpansionMode)
SAME_FIELD(CommConfig, trafficClass, hcclRdmaTrafficClass)
SAME_FIELD(CommConfig, serviceLevel, hcclRdmaServiceLevel)

#define SAME_NEWER_FIELD(ours, theirs)                                                    \
  static_assert(offsetof(CommConfig, ours) == offsetof(Config, theirs) &&                 \
                    std::is_same_v<decltype(CommConfig::ours), decltype(Config::theirs)>, \
                #theirs);

template <typename Config>
constexpr bool newerFieldsAgree() {
  if constexpr (requires { &Config::hcclAlgo; }) {
    SAME_NEWER_FIELD(worldRank, hcclWorldRankID)
    SAME_NEWER_FIELD(jobId, hcclJobID)
    SAME_NEWER_FIELD(zeroCopy, aclGraphZeroCopyEnable)
    SAME_NEWER_FIELD(execTimeout, hcclExecTimeOut)
    SAME_NEWER_FIELD(algorithm, hcclAlgo)
    SAME_NEWER_FIELD(retryEnable, hcclRetryEnable)
    SAME_NEWER_FIELD(retryParams, hcclRetryParams)
    return true;
  }
  return HCCL_COMM_CONFIG_VERSION < CommConfig().version;
}
static_assert(newerFieldsAgree<HcclCommConfig>(), "HCCL_COMM_CONFIG_VERSION");

HCOMD_REQUIRED_FUNCTIONS(SAME_FUNCTION)
HCOMD_NEWER_ACL_FUNCTIONS(SAME_FUNCTION)
HCOMD_UNEVEN_FUNCTIONS(SAME_FUNCTION)
SAME_VALUE(kStopOnFailure, ACL_STOP_ON_FAILURE)
SAME_VALUE(kProgressEvent, ACL_EVENT_CAPTURE_STREAM_PROGRESS)

// check-cann.sh defines these two where the headers have the calls.
#ifdef HAS_aclrtGetPhyDevIdByUserDevId
HCOMD_NUMBERING_FUNCTIONS(SAME_FUNCTION)
#else
#pragma message "not checked, as this CANN lacks it: aclrtGetPhyDevIdByUserDevId"
#endif
#ifdef HAS_aclrtMemGetAddressRange
HCOMD_SHARING_FUNCTIONS(SAME_FUNCTION)
SAME_VALUE(kExportToAnyProcess, ACL_RT_IPC_MEM_EXPORT_FLAG_DISABLE_PID_VALIDATION)
#else
#pragma message "not checked, as this CANN lacks them: the calls that share device memory"
#endif

}  // namespace hcomd::cann

#if __has_include(<runtime/dev.h>)
#include <runtime/dev.h>

namespace hcomd::cann {
HCOMD_RUNTIME_FUNCTIONS(SAME_FUNCTION)
}  // namespace hcomd::cann
#else
#pragma message "not checked, as this CANN has no header for it: rtGetDevicePhyIdByIndex"
#endif

#if __has_include(<hccl/hcom_executor.h>) && __has_include(<hccl/base.h>)
#include <hccl/hcom.h>
#include <hccl/hcom_executor.h>

namespace hcomd::cann {

SAME_VALUE(kMaxRegisteredRanges, HCCL_MAX_MEM_REGISTER_NUM)
SAME_TYPE(RegisteredRange, MemRegisterAddr)
SAME_FIELD(RegisteredRange, address, addr)
SAME_FIELD(RegisteredRange, bytes, length)
SAME_TYPE(RemoteAccessItem, HcomRemoteAccessAddrInfo)
SAME_FIELD(RemoteAccessItem, remoteRank, remotetRankID)
SAME_FIELD(RemoteAccessItem, remoteAddress, remoteAddr)
SAME_FIELD(RemoteAccessItem, localAddress, localAddr)
SAME_FIELD(RemoteAccessItem, bytes, length)
SAME_FUNCTION(HcomExecEnqueueRemoteAccess, EnqueueRemoteAccess)
// No header of CANN 8.1 declares HcomInitByFile.
#define SAME_AS_LISTED(symbol) SAME_FUNCTION(symbol, std::remove_pointer_t<decltype(Functions::symbol)>)
SAME_AS_LISTED(HcomDestroy)
SAME_AS_LISTED(HcomRegRemoteAccessMem)
SAME_AS_LISTED(HcomExecInitialize)
SAME_AS_LISTED(HcomExecFinalize)

}  // namespace hcomd::cann
#else
#pragma message "not checked, as this CANN has no header for them: the Hcom executor's calls"
#endif

#if __has_include(<hccl/hccl_one_sided_services.h>)
#include <hccl/hccl_one_sided_services.h>

namespace hcomd::cann {

template <typename Described>
Described enabledBy(HcclResult (*)(HcclComm, HcclMemDesc*, Described*));

}  // namespace hcomd::cann

// Releases name this struct differently.
using EnabledMemory = decltype(hcomd::cann::enabledBy(HcclEnableMemAccess));

namespace hcomd::cann {

SAME_TYPE(MemoryDescriptor, HcclMemDesc)
SAME_TYPE(MemoryDescriptors, HcclMemDescs)
SAME_FIELD(MemoryDescriptors, array, array)
SAME_FIELD(MemoryDescriptors, length, arrayLength)
SAME_TYPE(Memory, EnabledMemory)
SAME_FIELD(Memory, address, addr)
SAME_FIELD(Memory, bytes, size)
SAME_TYPE(BatchItem, HcclOneSideOpDesc)
SAME_FIELD(BatchItem, local, localAddr)
SAME_FIELD(BatchItem, remote, remoteAddr)
SAME_FIELD(BatchItem, count, count)
SAME_FIELD(BatchItem, dataType, dataType)
HCOMD_ONE_SIDED_FUNCTIONS(SAME_FUNCTION)

}  // namespace hcomd::cann
#else
#pragma message "not checked, as this CANN has no header for them: the one-sided calls"
#endif
