#pragma once

#include <cstddef>
#include <cstring>

// Tensors inside a request start at any byte. These compile to plain loads and stores.
namespace hcomd {

template <typename T>
T loadAt(const std::byte* elements, size_t index) {
  T value;
  std::memcpy(&value, elements + index * sizeof(T), sizeof(T));
  return value;
}

template <typename T>
void storeAt(std::byte* elements, size_t index, T value) {
  std::memcpy(elements + index * sizeof(T), &value, sizeof(T));
}

}  // namespace hcomd
