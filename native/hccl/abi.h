#pragma once

#include <cstddef>
#include <cstdint>

// CANN's binary interface in our own words, so that building needs no CANN. `npm run check:cann` holds it
// against the headers of an installed one.
namespace hcomd::cann {

using AclResult = int;
using Context = void*;
using Stream = void*;
using Event = void*;
using Comm = void*;

enum class Result : uint32_t {
  kSuccess = 0,
  kParameter = 1,
  kPointer = 2,
  kMemory = 3,
  kInternal = 4,
  kNotSupported = 5,
  kNotFound = 6,
  kUnavailable = 7,
  kSyscall = 8,
  kTimeout = 9,
  kOpenFile = 10,
  kTcpConnect = 11,
  kRoceConnect = 12,
  kTcpTransfer = 13,
  kRoceTransfer = 14,
  kRuntime = 15,
  kDriver = 16,
  kProfiling = 17,
  kCce = 18,
  kNetwork = 19,
  kAgain = 20,
  kRemote = 21,
  kSuspending = 22,
  // Since CANN 9.
  kRetryFailed = 23,
  kOutOfMemory = 24,
  kInStatus = 1041,
};

enum class DataType : uint32_t {
  kInt8 = 0,
  kInt16 = 1,
  kInt32 = 2,
  kFloat16 = 3,
  kFloat32 = 4,
  kInt64 = 5,
  kUint64 = 6,
  kUint8 = 7,
  kUint16 = 8,
  kUint32 = 9,
  kFloat64 = 10,
  kBfloat16 = 11,
};

enum class ReduceOp : uint32_t { kSum = 0, kProd = 1, kMax = 2, kMin = 3 };
enum class CopyKind : uint32_t { kHostToDevice = 1, kDeviceToHost = 2, kDeviceToDevice = 3 };
enum class MallocPolicy : uint32_t { kHugeFirst = 0, kHugeOnly = 1 };
enum class EventStatus : uint32_t { kPending = 0, kDone = 1 };
enum class Package : uint32_t { kCann = 0 };
enum class MemoryType : int { kDevice = 0, kHost = 1 };

inline constexpr AclResult kAclInvalidParameter = 100000;
inline constexpr AclResult kAclUninitialised = 100001;
inline constexpr AclResult kAclRepeatedInit = 100002;
inline constexpr AclResult kAclBadAlloc = 200000;
inline constexpr AclResult kAclInvalidDevice = 107001;
inline constexpr AclResult kAclNoContext = 107002;
inline constexpr AclResult kAclForeignStream = 107003;
inline constexpr AclResult kAclUnaligned = 107008;
inline constexpr AclResult kAclStreamAborted = 107023;
inline constexpr AclResult kAclNotSupported = 207000;
inline constexpr AclResult kAclAllocation = 207001;
inline constexpr AclResult kAclNoDevice = 207004;
inline constexpr AclResult kAclNoPermission = 207006;
inline constexpr AclResult kAclDeviceOutOfMemory = 207018;
inline constexpr AclResult kAclInternal = 507000;
inline constexpr AclResult kAclStreamTimeout = 507046;
inline constexpr AclResult kAclEventTimeout = 507047;

inline constexpr uint64_t kStopOnFailure = 1;
// An event that only tells how far its stream has got, and may be recorded again.
inline constexpr uint32_t kProgressEvent = 2;
// With its closing zero.
inline constexpr size_t kExportKeyBytes = 65;
inline constexpr uint64_t kExportToAnyProcess = 1;

// Asynchronous copies, and copies within a device, are made only between addresses aligned to this.
inline constexpr uintptr_t kCopyAlignment = 64;
inline constexpr size_t kMaxRegisteredRanges = 32;
inline constexpr size_t kMaxBatchItems = 256;

struct RootInfo {
  char opaque[4108];
};

struct PackageVersion {
  char version[128];
  char parts[384];
};

// Version 8 of HcclCommConfig. A library reads only the fields of the versions it knows.
struct CommConfig {
  static constexpr uint32_t kMagic = 0xf0f0f0f0;
  static constexpr uint32_t kUnset = 0xffffffff;
  // HcclGetCommConfigCapability returns more than this if the library reads `algorithm`.
  static constexpr uint32_t kAlgorithmCapability = 9;

  size_t size = sizeof(CommConfig);
  uint32_t magic = kMagic;
  uint32_t version = 8;
  uint64_t reserved = 0;
  uint32_t bufferMiB = kUnset;
  uint32_t deterministic = kUnset;
  char name[128] = {};
  char udi[128] = {};
  uint32_t expansionMode = 0;
  uint32_t trafficClass = kUnset;
  uint32_t serviceLevel = kUnset;
  // CANN 8.1 ends here.
  uint32_t worldRank = 0;
  uint64_t jobId = 0;
  uint8_t zeroCopy = 0;
  int32_t execTimeout = -1;
  char algorithm[1600] = {};
  char retryEnable[50] = {};
  char retryParams[128] = {};
};

struct RegisteredRange {
  uint64_t address;
  uint64_t bytes;
};

struct RemoteAccessItem {
  uint32_t remoteRank;
  uint64_t remoteAddress;
  uint64_t localAddress;
  uint64_t bytes;
};

struct MemoryDescriptor {
  char opaque[512];
};

struct MemoryDescriptors {
  MemoryDescriptor* array;
  uint32_t length;
};

struct Memory {
  MemoryType type;
  void* address;
  uint64_t bytes;
};

struct BatchItem {
  void* local;
  void* remote;
  uint64_t count;
  DataType dataType;
};

// Lists of X(symbol, type). The loader, the header check and the tests' stand-in all expand them.
// clang-format off
#define HCOMD_ACL_FUNCTIONS(X) \
  X(aclInit, AclResult(const char* config)) \
  X(aclGetRecentErrMsg, const char*()) \
  X(aclrtGetSocName, const char*()) \
  X(aclrtGetDeviceCount, AclResult(uint32_t* count)) \
  X(aclrtSetDevice, AclResult(int32_t device)) \
  X(aclrtGetCurrentContext, AclResult(Context*)) \
  X(aclrtSetCurrentContext, AclResult(Context)) \
  X(aclrtCreateStream, AclResult(Stream*)) \
  X(aclrtSetStreamFailureMode, AclResult(Stream, uint64_t mode)) \
  X(aclrtDestroyStreamForce, AclResult(Stream)) \
  X(aclrtSynchronizeStreamWithTimeout, AclResult(Stream, int32_t milliseconds)) \
  X(aclrtCreateEventExWithFlag, AclResult(Event*, uint32_t flags)) \
  X(aclrtDestroyEvent, AclResult(Event)) \
  X(aclrtRecordEvent, AclResult(Event, Stream)) \
  X(aclrtQueryEventStatus, AclResult(Event, EventStatus*)) \
  X(aclrtMalloc, AclResult(void**, size_t bytes, MallocPolicy)) \
  X(aclrtFree, AclResult(void*)) \
  X(aclrtMallocHost, AclResult(void**, size_t bytes)) \
  X(aclrtFreeHost, AclResult(void*)) \
  X(aclrtMemset, AclResult(void*, size_t room, int32_t value, size_t bytes)) \
  X(aclrtMemcpy, AclResult(void* to, size_t room, const void* from, size_t bytes, CopyKind)) \
  X(aclrtMemcpyAsync, AclResult(void* to, size_t room, const void* from, size_t bytes, CopyKind, Stream))

#define HCOMD_COMMUNICATOR_FUNCTIONS(X) \
  X(HcclGetRootInfo, Result(RootInfo*)) \
  X(HcclCommInitRootInfoConfig, Result(uint32_t size, const RootInfo*, uint32_t rank, const CommConfig*, Comm*)) \
  X(HcclCommInitClusterInfoConfig, Result(const char* rankTable, uint32_t rank, CommConfig*, Comm*)) \
  X(HcclGetCommConfigCapability, uint32_t()) \
  X(HcclGetCommAsyncError, Result(Comm, Result*)) \
  X(HcclCommDestroy, Result(Comm))

#define HCOMD_COLLECTIVE_FUNCTIONS(X) \
  X(HcclBarrier, Result(Comm, Stream)) \
  X(HcclAllReduce, Result(void* send, void* receive, uint64_t count, DataType, ReduceOp, Comm, Stream)) \
  X(HcclReduce, Result(void* send, void* receive, uint64_t count, DataType, ReduceOp, uint32_t root, Comm, Stream)) \
  X(HcclReduceScatter, Result(void* send, void* receive, uint64_t count, DataType, ReduceOp, Comm, Stream)) \
  X(HcclBroadcast, Result(void* buffer, uint64_t count, DataType, uint32_t root, Comm, Stream)) \
  X(HcclScatter, Result(void* send, void* receive, uint64_t count, DataType, uint32_t root, Comm, Stream)) \
  X(HcclAllGather, Result(void* send, void* receive, uint64_t count, DataType, Comm, Stream)) \
  X(HcclSend, Result(void* buffer, uint64_t count, DataType, uint32_t peer, Comm, Stream)) \
  X(HcclRecv, Result(void* buffer, uint64_t count, DataType, uint32_t peer, Comm, Stream)) \
  X(HcclAlltoAll, Result(const void* send, uint64_t sendCount, DataType, const void* receive, \
                         uint64_t receiveCount, DataType, Comm, Stream)) \
  X(HcclAlltoAllV, Result(const void* send, const void* sendCounts, const void* sendOffsets, DataType, \
                          const void* receive, const void* receiveCounts, const void* receiveOffsets, DataType, \
                          Comm, Stream))

// A CANN may lack any of those below.
#define HCOMD_NEWER_ACL_FUNCTIONS(X) \
  X(aclrtStreamAbort, AclResult(Stream)) \
  X(aclsysGetCANNVersion, AclResult(Package, PackageVersion*))

#define HCOMD_NUMBERING_FUNCTIONS(X) \
  X(aclrtGetPhyDevIdByUserDevId, AclResult(int32_t index, int32_t* physicalId))

// Of libruntime, below ACL.
#define HCOMD_RUNTIME_FUNCTIONS(X) \
  X(rtGetDevicePhyIdByIndex, AclResult(uint32_t index, uint32_t* physicalId))

#define HCOMD_SHARING_FUNCTIONS(X) \
  X(aclrtIpcMemGetExportKey, AclResult(void*, size_t bytes, char* key, size_t keyBytes, uint64_t flags)) \
  X(aclrtIpcMemImportByKey, AclResult(void**, const char* key, uint64_t flags)) \
  X(aclrtIpcMemClose, AclResult(const char* key)) \
  X(aclrtMemGetAddressRange, AclResult(void*, void** start, size_t* bytes))

#define HCOMD_UNEVEN_FUNCTIONS(X) \
  X(HcclAllGatherV, Result(void* send, uint64_t count, void* receive, const void* counts, const void* offsets, \
                           DataType, Comm, Stream)) \
  X(HcclReduceScatterV, Result(void* send, const void* counts, const void* offsets, void* receive, \
                               uint64_t count, DataType, ReduceOp, Comm, Stream))

#define HCOMD_HCOM_FUNCTIONS(X) \
  X(HcomInitByFile, Result(const char* rankTable, const char* rank)) \
  X(HcomDestroy, Result()) \
  X(HcomRegRemoteAccessMem, Result(const RegisteredRange*, uint32_t count))

// HcomExecEnqueueRemoteAccess takes C++ types; hcom_executor_abi.h has its real type.
#define HCOMD_HCOM_EXECUTOR_FUNCTIONS(X) \
  X(HcomExecInitialize, Result()) \
  X(HcomExecFinalize, Result()) \
  X(HcomExecEnqueueRemoteAccess, void())

#define HCOMD_ONE_SIDED_FUNCTIONS(X) \
  X(HcclRegisterMem, Result(Comm, uint32_t peer, int type, void* address, uint64_t bytes, MemoryDescriptor*)) \
  X(HcclDeregisterMem, Result(Comm, MemoryDescriptor*)) \
  X(HcclExchangeMemDesc, Result(Comm, uint32_t peer, MemoryDescriptors* mine, int seconds, \
                                MemoryDescriptors* theirs, uint32_t* received)) \
  X(HcclEnableMemAccess, Result(Comm, MemoryDescriptor*, Memory*)) \
  X(HcclDisableMemAccess, Result(Comm, MemoryDescriptor*)) \
  X(HcclBatchGet, Result(Comm, uint32_t peer, BatchItem*, uint32_t count, Stream)) \
  X(HcclBatchPut, Result(Comm, uint32_t peer, BatchItem*, uint32_t count, Stream))

#define HCOMD_REQUIRED_FUNCTIONS(X) \
  HCOMD_ACL_FUNCTIONS(X) HCOMD_COMMUNICATOR_FUNCTIONS(X) HCOMD_COLLECTIVE_FUNCTIONS(X)
#define HCOMD_OPTIONAL_FUNCTIONS(X) \
  HCOMD_NEWER_ACL_FUNCTIONS(X) HCOMD_NUMBERING_FUNCTIONS(X) HCOMD_RUNTIME_FUNCTIONS(X) \
  HCOMD_SHARING_FUNCTIONS(X) HCOMD_UNEVEN_FUNCTIONS(X) HCOMD_HCOM_FUNCTIONS(X) \
  HCOMD_HCOM_EXECUTOR_FUNCTIONS(X) HCOMD_ONE_SIDED_FUNCTIONS(X)
// clang-format on

template <typename Type>
using Pointer = Type*;

struct Functions {
#define HCOMD_MEMBER(symbol, type) Pointer<type> symbol = nullptr;
  HCOMD_REQUIRED_FUNCTIONS(HCOMD_MEMBER)
  HCOMD_OPTIONAL_FUNCTIONS(HCOMD_MEMBER)
#undef HCOMD_MEMBER
};

}  // namespace hcomd::cann
