#include <algorithm>

#include "binding/calls.h"
#include "binding/exports.h"
#include "binding/runtime.h"
#include "binding/values.h"

namespace hcomd::binding {
namespace {

Napi::Value usedBytes(const Arguments& arguments) {
  return toNumber(arguments.Env(), unwrap<Runtime>(arguments[0])->host.heap->usedBytes());
}

Napi::Value allowOverdraft(const Arguments& arguments) {
  unwrap<Runtime>(arguments[0])->host.heap->allowOverdraft(arguments[1].ToBoolean());
  return arguments.Env().Undefined();
}

Napi::Value allocate(const Arguments& arguments) {
  // Committing pages costs far more than copying them.
  constexpr uint64_t kQuickBytes = 128 << 10;
  const uint64_t bytes = toUnsigned(arguments[1]);
  return run(arguments, bytes <= kQuickBytes, [heap = unwrap<Runtime>(arguments[0])->host.heap, bytes] {
    return [block = heap->allocate(bytes)](Napi::Env env) { return wrap(env, block); };
  });
}

template <bool kIntoBlock>
Napi::Value copy(const Arguments& arguments) {
  const auto block = unwrap<Block>(arguments[0]);
  const auto buffer = toBytes(arguments[2]);
  const auto range = block->range(toUnsigned(arguments[1]), buffer.size());
  return run(arguments, buffer.size() <= kInlineBytes, [block, range, buffer] {
    std::copy_n(kIntoBlock ? buffer.data() : range.data(), range.size(),
                kIntoBlock ? range.data() : buffer.data());
    return finishWithNothing;
  });
}

// The heap stays mapped, so the Buffer need not keep the block, which would then last until a collection.
Napi::Value view(const Arguments& arguments) {
  const auto block = unwrap<Block>(arguments[0]);
  if (block->segment() != nullptr) throw Error(code::kInternal, "a segment has no view");
  return Napi::Buffer<std::byte>::New(arguments.Env(), block->data(), block->size());
}

Napi::Value detach(const Arguments& arguments) {
  arguments[0].As<Napi::ArrayBuffer>().Detach();
  return arguments.Env().Undefined();
}

}  // namespace

void exportMemory(Napi::Object exports) {
  define(exports, "usedBytes", usedBytes);
  define(exports, "allowOverdraft", allowOverdraft);
  define(exports, "allocate", allocate);
  define(exports, "viewBlock", view);
  define(exports, "detachBuffer", detach);
  define(exports, "readBlock", copy<false>);
  define(exports, "writeBlock", copy<true>);
}

}  // namespace hcomd::binding
