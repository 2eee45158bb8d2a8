#include "binding/device.h"
#include "binding/exports.h"

namespace hcomd::binding {
namespace {

std::string toExportKey(Napi::Value value) {
  const auto bytes = toBytes(value);
  return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

Napi::Value importOnDevice(const Arguments& arguments) {
  BoundDevice& bound = BoundDevice::get();
  return runOn(bound.copier, arguments,
               [&bound, key = toExportKey(arguments[0]), offset = toUnsigned(arguments[1]),
                bytes = toUnsigned(arguments[2])]() -> Finish {
                 return [imported = bound.device.imports.open(key, offset, bytes)](Napi::Env env) {
                   auto handles = Napi::Object::New(env);
                   handles.Set("handle", wrap(env, imported.memory));
                   handles.Set("returned", wrap(env, imported.returned));
                   return handles;
                 };
               });
}

Napi::Value isReturned(const Arguments& arguments) {
  return Napi::Boolean::New(arguments.Env(), *unwrap<std::atomic<bool>>(arguments[0]));
}

Napi::Value exportFromDevice(const Arguments& arguments) {
  BoundDevice& bound = BoundDevice::get();
  return runOn(bound.copier, arguments, [&bound, memory = unwrap<Memory>(arguments[0])]() -> Finish {
    return [key = hccl::exportKey(bound.device, *memory)](Napi::Env env) {
      return Napi::Buffer<char>::Copy(env, key.data(), key.size());
    };
  });
}

Napi::Value closeExport(const Arguments& arguments) {
  BoundDevice& bound = BoundDevice::get();
  return runOn(bound.copier, arguments, [&bound, key = toExportKey(arguments[0])] {
    if (!hccl::closeKey(bound.device, key))
      throw Error(code::kEngineError, "aclrtIpcMemClose failed; another process may still have the memory");
    return finishWithNothing;
  });
}

}  // namespace

void exportDeviceSharing(Napi::Object exports) {
  define(exports, "importOnDevice", importOnDevice);
  define(exports, "isReturned", isReturned);
  define(exports, "exportFromDevice", exportFromDevice);
  define(exports, "closeExport", closeExport);
}

}  // namespace hcomd::binding
