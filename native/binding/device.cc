#include "binding/device.h"

#include "binding/exports.h"
#include "hccl/provoked_fault.h"
#include "invariant.h"

namespace hcomd::binding {
namespace {

// Regions travel in pieces of 2 MiB, so copies need less staging than jobs.
constexpr uint64_t kCopyChunkBytes = 4 << 20;

BoundDevice* opened = nullptr;

// A failure is thrown again by the next call.
const hccl::Library& library() {
  static const auto* found = new hccl::Library(hccl::Library::open(hccl::Library::searchRoots()));
  return *found;
}

Napi::Value findCann(const Arguments& arguments) {
  const Napi::Env env = arguments.Env();
  auto symbols = Napi::Object::New(env);
  for (const auto& [name, file] : library().symbols) {
    symbols.Set(name, file.empty() ? env.Null() : Napi::String::New(env, file));
  }
  auto found = Napi::Object::New(env);
  found.Set("root", library().root);
  found.Set("version", library().version());
  found.Set("symbols", symbols);
  found.Set("hasHcom", library().hasHcom());
  found.Set("hasOneSided", library().hasOneSided());
  found.Set("hasSharing", library().hasSharing());
  found.Set("readsAlgorithm", hccl::readsAlgorithm(library()));
  return found;
}

Napi::Value findDevices(const Arguments& arguments) {
  return toArray(arguments.Env(), library().physicalIds());
}

Napi::Value findChip(const Arguments& arguments) {
  return Napi::String::New(arguments.Env(), library().chip());
}

Napi::Value openDevice(const Arguments& arguments) {
  invariant(opened == nullptr, "a second device was opened");
  opened =
      new BoundDevice(library(), static_cast<int32_t>(toUnsigned(arguments[0])), toUnsigned(arguments[1]));
  return arguments.Env().Undefined();
}

// JavaScript keeps the time, so this one only ever ends by being cancelled.
Napi::Value createDeadline(const Arguments& arguments) {
  return wrap(arguments.Env(), std::make_shared<Deadline>(std::chrono::days(365)));
}

Napi::Value cancelDeadline(const Arguments& arguments) {
  unwrap<Deadline>(arguments[0])->cancel();
  return arguments.Env().Undefined();
}

Napi::Value allocateOnDevice(const Arguments& arguments) {
  BoundDevice& bound = BoundDevice::get();
  return runOn(bound.copier, arguments, [&bound, bytes = toUnsigned(arguments[0])]() -> Finish {
    return [memory = bound.device.allocate(bytes)](Napi::Env env) { return wrap(env, memory); };
  });
}

Napi::Value isInHcclCall(const Arguments& arguments) {
  return Napi::Boolean::New(arguments.Env(), BoundDevice::get().jobs.isInCall());
}

// On a worker, as either of the device's threads may be stuck.
Napi::Value findLastingFault(const Arguments& arguments) {
  return run(arguments, false, [&bound = BoundDevice::get()]() -> Finish {
    bound.device.bindThread();
    const auto fault = hccl::lastingFault(bound.device);
    if (!fault) return finishWithNothing;
    return [fault = *fault](Napi::Env env) { return Napi::String::New(env, fault); };
  });
}

Napi::Value copyFromFreedMemory(const Arguments& arguments) {
  BoundDevice& bound = BoundDevice::get();
  return runOn(bound.copier, arguments, [&bound]() -> Finish {
    return [landed = hccl::copyFromFreedMemory(bound.copies)](Napi::Env env) {
      return Napi::Boolean::New(env, landed);
    };
  });
}

// A second hold on the same object, which releasing the first leaves alone.
Napi::Value shareOnDevice(const Arguments& arguments) {
  return Napi::External<Handle>::New(arguments.Env(), new Handle(toHandle(arguments[0])),
                                     [](Napi::Env, Handle* handle) { delete handle; });
}

using Pins = std::vector<std::shared_ptr<void>>;

Memory toMemory(Napi::Value value, Pins& pins) {
  if (value.IsTypedArray() || value.IsUndefined()) return Memory::of(toBytes(value));
  if (toHandle(value).type == typeid(Memory)) {
    const auto memory = unwrap<Memory>(value);
    pins.push_back(memory);
    return *memory;
  }
  const auto block = unwrap<Block>(value);
  pins.push_back(block);
  return Memory::of(block->range(0, block->size()));
}

// From a list of memories, and rows of a position in it, an offset and bytes.
Pieces toPieces(Napi::Value list, Napi::Value extents, Pins& pins) {
  const auto array = list.As<Napi::Array>();
  std::vector<Memory> memories(array.Length());
  for (uint32_t i = 0; i < memories.size(); i++) memories[i] = toMemory(array.Get(i), pins);
  const auto rows = toElements<double>(extents);
  Pieces pieces;
  for (size_t at = 0; at + 3 <= rows.size(); at += 3) {
    const auto column = [&](size_t index) { return static_cast<uint64_t>(rows[at + index]); };
    pieces.push_back(memories.at(column(0)).part(column(1), column(2)));
  }
  return pieces;
}

Napi::Value copyPieces(const Arguments& arguments) {
  BoundDevice& bound = BoundDevice::get();
  Pins pins;
  Pieces to = toPieces(arguments[0], arguments[1], pins);
  Pieces from = toPieces(arguments[2], arguments[3], pins);
  return runOn(
      bound.copier, arguments,
      [&bound, pins, to = std::move(to), from = std::move(from), deadline = unwrap<Deadline>(arguments[4])] {
        bound.copies.copy(to, from, *deadline);
        return finishWithNothing;
      });
}

}  // namespace

BoundDevice& BoundDevice::get() {
  if (opened == nullptr) throw Error(code::kInternal, "no device is open");
  return *opened;
}

BoundDevice::BoundDevice(const hccl::Library& library, int32_t id, uint64_t chunkBytes)
    : device(library, id), jobs(device, chunkBytes), copies(device, kCopyChunkBytes) {
  for (Workers* thread : {&submitter, &copier}) thread->submit([this] { device.bindThread(); });
}

void exportDevice(Napi::Object exports) {
  define(exports, "findCann", findCann);
  define(exports, "findDevices", findDevices);
  define(exports, "findChip", findChip);
  define(exports, "openDevice", openDevice);
  define(exports, "createDeadline", createDeadline);
  define(exports, "cancelDeadline", cancelDeadline);
  define(exports, "allocateOnDevice", allocateOnDevice);
  define(exports, "isInHcclCall", isInHcclCall);
  define(exports, "findLastingFault", findLastingFault);
  define(exports, "copyFromFreedMemory", copyFromFreedMemory);
  define(exports, "share", shareOnDevice);
  define(exports, "copyPieces", copyPieces);
}

}  // namespace hcomd::binding
