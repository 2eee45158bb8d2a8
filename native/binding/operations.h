#pragma once

#include <napi.h>

#include <memory>
#include <vector>

#include "binding/values.h"
#include "collectives/operation.h"
#include "kernels/finite.h"

namespace hcomd::binding {

// Operations, and the holds that keep their memory from being freed.
struct PinnedOperations {
  std::vector<Operation> operations;
  std::vector<std::shared_ptr<void>> pins;
};

// From `encodeOperations` in src/base/addon/operations.ts. Each handle wraps a Block, or a Memory on the
// device. Throws OUT_OF_RANGE for an extent that is not inside its memory.
PinnedOperations toOperations(Napi::Value encoded);

// From an array of whole numbers.
template <typename Number>
std::vector<Number> toVector(Napi::Value value) {
  const auto array = value.As<Napi::Array>();
  std::vector<Number> numbers(array.Length());
  for (uint32_t i = 0; i < numbers.size(); i++) numbers[i] = toUnsigned(array.Get(i));
  return numbers;
}

// As {count, firstIndex?}.
Napi::Object toObject(Napi::Env env, const NonFiniteCounter& counter);

}  // namespace hcomd::binding
