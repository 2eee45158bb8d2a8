#pragma once

#include <algorithm>
#include <cstdint>
#include <cstdlib>
#include <span>
#include <vector>

#include "error.h"

namespace hcomd::fuzz {

// libFuzzer's bytes, read from the front. Past their end come zeros.
class Input {
 public:
  explicit Input(std::span<const uint8_t> bytes) : rest_(bytes) {}

  bool empty() const { return rest_.empty(); }

  uint8_t byte() {
    if (empty()) return 0;
    const uint8_t first = rest_.front();
    rest_ = rest_.subspan(1);
    return first;
  }

  // A copy, so that AddressSanitizer sees a read past its end.
  std::vector<std::byte> bytes(size_t count) {
    std::vector<std::byte> copy(count);
    for (std::byte& each : copy) each = std::byte{byte()};
    return copy;
  }

  // Often `usual`, what an honest peer would send, so that sequences get past their first check.
  uint64_t number(uint64_t usual) {
    const uint8_t form = byte() % 4;
    if (form == 0) return usual;
    if (form == 1) return usual + static_cast<int8_t>(byte());
    uint64_t value = byte();
    for (int i = 1; form == 3 && i < 8; i++) value = value << 8 | byte();
    return value;
  }

 private:
  std::span<const uint8_t> rest_;
};

inline void require(bool condition) {
  if (!condition) std::abort();
}

// Each target defines this. To throw an Error is to refuse the input properly.
void run(Input& input);

}  // namespace hcomd::fuzz
