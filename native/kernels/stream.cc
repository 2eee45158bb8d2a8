#include "kernels/stream.h"

#include <cstring>

#include "kernels/cpu.h"

namespace hcomd {

void copyPastCache(std::byte* to, const std::byte* from, size_t bytes) {
  size_t at = 0;
#if defined(__x86_64__)
  constexpr size_t kLineBytes = 64;
  // Below this, the fence costs more than the stores save.
  constexpr size_t kLeastBytes = 4096;
  if (bytes >= kLeastBytes) {
    at = -reinterpret_cast<uintptr_t>(to) % kLineBytes;
    std::memcpy(to, from, at);
    for (; at + kLineBytes <= bytes; at += kLineBytes) {
      prefetchNextPage(from + at);
      for (size_t part = at; part < at + kLineBytes; part += sizeof(__m128i)) {
        _mm_stream_si128(reinterpret_cast<__m128i*>(to + part),
                         _mm_loadu_si128(reinterpret_cast<const __m128i*>(from + part)));
      }
    }
    _mm_sfence();
  }
#endif
  std::memcpy(to + at, from + at, bytes - at);
}

}  // namespace hcomd
