#include <cstring>

#include "binding/device.h"
#include "binding/exports.h"
#include "binding/operations.h"
#include "hccl/hccl_job.h"

namespace hcomd::binding {
namespace {

// While it runs, the JavaScript thread touches only `doneBytes` and `gate`.
struct BoundHcclJob {
  hccl::HcclJob job;
  std::vector<std::shared_ptr<void>> pins;
  std::atomic<uint64_t> doneBytes = 0;
  hccl::CallGate gate;
};

Napi::Value makeRootInfo(const Arguments& arguments) {
  BoundDevice& bound = BoundDevice::get();
  return runOn(bound.submitter, arguments, [&bound]() -> Finish {
    cann::RootInfo info{};
    HCOMD_CALL(bound.device.library, HcclGetRootInfo, &info);
    return [info](Napi::Env env) { return Napi::Buffer<char>::Copy(env, info.opaque, sizeof info.opaque); };
  });
}

Napi::Value createCommunicator(const Arguments& arguments) {
  return submit(arguments, [spec = toCommunicatorSpec(arguments[0])](BoundDevice& bound) {
    const cann::Comm comm = hccl::createCommunicator(bound.device.library, spec);
    bound.communicators[spec.name] = comm;
  });
}

Napi::Value destroyCommunicator(const Arguments& arguments) {
  return submit(arguments, [name = toString(arguments[0])](BoundDevice& bound) {
    const auto held = bound.communicators.extract(name);
    if (held) HCOMD_CALL(bound.device.library, HcclCommDestroy, held.mapped());
  });
}

Napi::Value createJob(const Arguments& arguments) {
  auto [operations, pins] = toOperations(arguments[0]);
  const auto made = std::make_shared<BoundHcclJob>();
  made->job = {std::move(operations), parseName<hccl::Call>(hccl::kCallNames, toString(arguments[1])),
               toUnsigned(arguments[2])};
  made->pins = std::move(pins);
  return wrap(arguments.Env(), made);
}

Napi::Value longestPairBytes(const Arguments& arguments) {
  return toNumber(arguments.Env(), unwrap<BoundHcclJob>(arguments[0])->job.longestPairBytes());
}

Napi::Value runHcclJob(const Arguments& arguments) {
  BoundDevice& bound = BoundDevice::get();
  return runOn(bound.submitter, arguments,
               [&bound, held = unwrap<BoundHcclJob>(arguments[0]), name = toString(arguments[1]),
                longest = toUnsigned(arguments[2]), deadline = unwrap<Deadline>(arguments[3])]() -> Finish {
                 const bool whole = held->job.run(bound.jobs, bound.communicators.at(name), longest,
                                                  *deadline, held->gate, held->doneBytes);
                 return [whole](Napi::Env env) { return Napi::Boolean::New(env, whole); };
               });
}

Napi::Value haltHcclJob(const Arguments& arguments) {
  return toNumber(arguments.Env(), unwrap<BoundHcclJob>(arguments[0])->gate.halt());
}

Napi::Value stopHcclJobAfter(const Arguments& arguments) {
  unwrap<BoundHcclJob>(arguments[0])->gate.stopAfter(toUnsigned(arguments[1]));
  return arguments.Env().Undefined();
}

Napi::Value countNonFiniteOfHcclJob(const Arguments& arguments) {
  BoundDevice& bound = BoundDevice::get();
  return runOn(bound.submitter, arguments,
               [&bound, held = unwrap<BoundHcclJob>(arguments[0]),
                deadline = unwrap<Deadline>(arguments[1])]() -> Finish {
                 const NonFiniteCounter counter = held->job.countNonFinite(bound.jobs, *deadline);
                 return [counter](Napi::Env env) { return toObject(env, counter); };
               });
}

Napi::Value hcclJobDoneBytes(const Arguments& arguments) {
  return toNumber(arguments.Env(), unwrap<BoundHcclJob>(arguments[0])->doneBytes);
}

}  // namespace

hccl::CommunicatorSpec toCommunicatorSpec(Napi::Value value) {
  const auto fields = value.As<Napi::Object>();
  const auto number = [&](const char* name) {
    return fields.Get(name).IsUndefined() ? cann::CommConfig::kUnset
                                          : static_cast<uint32_t>(toUnsigned(fields.Get(name)));
  };
  const auto string = [&](const char* name) {
    return fields.Get(name).IsUndefined() ? "" : toString(fields.Get(name));
  };
  hccl::CommunicatorSpec spec = {.name = string("name"),
                                 .size = number("size"),
                                 .self = number("self"),
                                 .rankTable = string("rankTable"),
                                 .bufferMiB = number("bufferMiB"),
                                 .deterministic = number("deterministic"),
                                 .trafficClass = number("trafficClass"),
                                 .serviceLevel = number("serviceLevel"),
                                 .algorithm = string("algorithm")};
  if (spec.rankTable.empty()) {
    const auto rootInfo = toBytes(fields.Get("rootInfo"));
    if (rootInfo.size() != sizeof spec.rootInfo) throw Error(code::kInternal, "root info of the wrong size");
    std::memcpy(&spec.rootInfo, rootInfo.data(), rootInfo.size());
  }
  return spec;
}

void exportHccl(Napi::Object exports) {
  define(exports, "makeRootInfo", makeRootInfo);
  define(exports, "createCommunicator", createCommunicator);
  define(exports, "destroyCommunicator", destroyCommunicator);
  define(exports, "createHcclJob", createJob);
  define(exports, "hcclJobLongestPairBytes", longestPairBytes);
  define(exports, "runHcclJob", runHcclJob);
  define(exports, "haltHcclJob", haltHcclJob);
  define(exports, "stopHcclJobAfter", stopHcclJobAfter);
  define(exports, "countNonFiniteOfHcclJob", countNonFiniteOfHcclJob);
  define(exports, "hcclJobDoneBytes", hcclJobDoneBytes);
}

}  // namespace hcomd::binding
