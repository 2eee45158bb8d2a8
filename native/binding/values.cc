#include "binding/values.h"

#include <cmath>

namespace hcomd::binding {

uint64_t toUnsigned(Napi::Value value) {
  const double number = value.As<Napi::Number>().DoubleValue();
  if (!(number >= 0 && number < 0x1p53 && number == std::floor(number))) {
    throw Error(code::kOutOfRange, text(number, " is not a whole number from 0 to 2^53"));
  }
  return static_cast<uint64_t>(number);
}

std::span<std::byte> toBytes(Napi::Value value) {
  if (value.IsUndefined()) return {};
  void* data = nullptr;
  size_t length = 0;
  if (napi_get_buffer_info(value.Env(), value, &data, &length) != napi_ok)
    throw Napi::Error::New(value.Env());
  return {static_cast<std::byte*>(data), length};
}

Napi::Value toBuffer(Napi::Env env, std::span<const std::byte> bytes, std::shared_ptr<void> owner) {
  // A finaliser costs more than copying this much.
  constexpr size_t kCopyBytes = 16 << 10;
  if (bytes.size() <= kCopyBytes) return Napi::Buffer<std::byte>::Copy(env, bytes.data(), bytes.size());
  return Napi::Buffer<std::byte>::New(env, const_cast<std::byte*>(bytes.data()), bytes.size(),
                                      [owner = std::move(owner)](Napi::Env, std::byte*) {});
}

Handle& toHandle(Napi::Value value) { return *value.As<Napi::External<Handle>>().Data(); }

}  // namespace hcomd::binding
