#include "binding/calls.h"
#include "binding/exports.h"
#include "binding/values.h"

namespace hcomd::binding {
namespace {

Napi::Value setErrorFactory(const Arguments& arguments) {
  Addon::of(arguments.Env()).makeError = Napi::Persistent(arguments[0].As<Napi::Function>());
  return arguments.Env().Undefined();
}

// On a worker, since freeing gigabytes takes a while. Tasks that still use the object keep it.
Napi::Value release(const Arguments& arguments) {
  return run(arguments, false,
             [object = std::move(toHandle(arguments[0]).object)] { return finishWithNothing; });
}

Napi::Object initialize(Napi::Env env, Napi::Object exports) {
  env.SetInstanceData(new Addon{.jsThread = JsThread::start(env), .makeError = {}});
  define(exports, "setErrorFactory", setErrorFactory);
  define(exports, "release", release);
  exportProcess(exports);
  exportRuntime(exports);
  exportLeases(exports);
  exportMemory(exports);
  exportSegments(exports);
  exportFloats(exports);
  exportIntegers(exports);
  exportTables(exports);
  exportShards(exports);
  exportSnapshots(exports);
  exportCollectives(exports);
  exportDevice(exports);
  exportDeviceSharing(exports);
  exportHccl(exports);
  exportRemoteAccess(exports);
  return exports;
}

}  // namespace

NODE_API_MODULE(hcomd, initialize)

}  // namespace hcomd::binding
