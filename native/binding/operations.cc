#include "binding/operations.h"

#include "binding/values.h"
#include "memory/heap.h"

namespace hcomd::binding {
namespace {

// The lists of an operation's extents, as they are numbered: then each member's sends, then its receives.
enum List : uint8_t { kInput, kOutput, kTensors, kFirstSends };

Memory pin(Napi::Value handle, PinnedOperations& into) {
  // A plan's memory holds any extent.
  if (handle.IsUndefined()) return {0, UINT64_MAX};
  if (toHandle(handle).type == typeid(Memory)) {
    const auto device = unwrap<Memory>(handle);
    into.pins.push_back(device);
    return *device;
  }
  const auto block = unwrap<Block>(handle);
  into.pins.push_back(block);
  return Memory::of(block->range(0, block->size()));
}

void addExtent(Operation& operation, size_t list, Memory extent) {
  if (list == kInput) {
    operation.input = extent;
  } else if (list == kOutput) {
    operation.output = extent;
  } else if (list == kTensors) {
    operation.tensors.push_back(extent);
  } else if (extent.bytes > 0) {
    const size_t position = list - kFirstSends;
    auto& lists = position < operation.size() ? operation.sends : operation.receives;
    lists.at(position % operation.size()).push_back(extent);
  }
}

Operation toOperation(Napi::Object fields, const std::vector<Memory>& memories) {
  Operation operation;
  operation.op = parseName<Op>(kOpNames, toString(fields.Get("op")));
  operation.dtype = parseDtype(toString(fields.Get("dtype")));
  operation.reduction = parseName<Reduction>(kReductionNames, toString(fields.Get("reduction")));
  operation.members = toVector<Rank>(fields.Get("members"));
  operation.self = toUnsigned(fields.Get("self"));
  operation.root = toUnsigned(fields.Get("root"));
  operation.count = toUnsigned(fields.Get("count"));
  operation.totalBytes = toUnsigned(fields.Get("totalBytes"));
  if (const Napi::Value counts = fields.Get("counts"); !counts.IsUndefined()) {
    operation.counts = toVector<uint64_t>(counts);
  }
  if (!reduces(operation.op)) {
    operation.sends.resize(operation.size());
    operation.receives.resize(operation.size());
  }
  const auto rows = toElements<double>(fields.Get("extents"));
  for (size_t at = 0; at + 4 <= rows.size(); at += 4) {
    const auto column = [&](size_t index) { return static_cast<uint64_t>(rows[at + index]); };
    addExtent(operation, column(0), memories.at(column(1)).part(column(2), column(3)));
  }
  return operation;
}

}  // namespace

PinnedOperations toOperations(Napi::Value encoded) {
  PinnedOperations pinned;
  std::vector<Memory> memories;
  const auto handles = encoded.As<Napi::Object>().Get("memories").As<Napi::Array>();
  for (uint32_t i = 0; i < handles.Length(); i++) memories.push_back(pin(handles.Get(i), pinned));

  const auto operations = encoded.As<Napi::Object>().Get("operations").As<Napi::Array>();
  for (uint32_t i = 0; i < operations.Length(); i++) {
    pinned.operations.push_back(toOperation(operations.Get(i).As<Napi::Object>(), memories));
  }
  return pinned;
}

Napi::Object toObject(Napi::Env env, const NonFiniteCounter& counter) {
  auto found = Napi::Object::New(env);
  found.Set("count", toNumber(env, counter.count()));
  if (const auto first = counter.firstIndex()) found.Set("firstIndex", toNumber(env, *first));
  return found;
}

}  // namespace hcomd::binding
