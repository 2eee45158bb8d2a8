#pragma once

#include <napi.h>

#include <memory>
#include <span>
#include <typeindex>

#include "error.h"

// Conversions between JavaScript values and native ones. JavaScript thread only.
namespace hcomd::binding {

// A non-negative safe integer.
uint64_t toUnsigned(Napi::Value value);
inline std::string toString(Napi::Value value) { return value.As<Napi::String>().Utf8Value(); }

// The memory of any typed array; empty for undefined.
std::span<std::byte> toBytes(Napi::Value value);

// The typed array must have elements of this type.
template <typename Element>
std::span<Element> toElements(Napi::Value value) {
  const auto bytes = toBytes(value);
  return {reinterpret_cast<Element*>(bytes.data()), bytes.size() / sizeof(Element)};
}

inline Napi::Number toNumber(Napi::Env env, uint64_t value) {
  return Napi::Number::New(env, static_cast<double>(value));
}

template <typename Numbers>
Napi::Array toArray(Napi::Env env, const Numbers& numbers) {
  auto array = Napi::Array::New(env, numbers.size());
  for (uint32_t i = 0; i < numbers.size(); i++) array.Set(i, static_cast<double>(numbers[i]));
  return array;
}

// A Buffer over `bytes`, which `owner` keeps until the Buffer is collected.
Napi::Value toBuffer(Napi::Env env, std::span<const std::byte> bytes, std::shared_ptr<void> owner);

// Takes over a vector or string.
template <typename Container>
Napi::Value toBuffer(Napi::Env env, Container container) {
  const auto owner = std::make_shared<Container>(std::move(container));
  return toBuffer(env, std::as_bytes(std::span(*owner)), owner);
}

// JavaScript's share in a native object, until it calls `release` or lets the handle be collected.
struct Handle {
  std::type_index type;
  std::shared_ptr<void> object;
};

Handle& toHandle(Napi::Value value);

template <typename T>
Napi::Value wrap(Napi::Env env, std::shared_ptr<T> object) {
  return Napi::External<Handle>::New(env, new Handle{typeid(T), std::move(object)},
                                     [](Napi::Env, Handle* handle) { delete handle; });
}

template <typename T>
std::shared_ptr<T> unwrap(Napi::Value value) {
  const Handle& handle = toHandle(value);
  if (handle.type != typeid(T)) throw Error(code::kInternal, "a handle of the wrong type");
  if (!handle.object) throw Error(code::kNotFound, "it was dropped while this request was using it");
  return std::static_pointer_cast<T>(handle.object);
}

}  // namespace hcomd::binding
