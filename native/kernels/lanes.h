#pragma once

#include <cmath>
#include <cstdint>

#include "kernels/cpu.h"
#include "kernels/half.h"
#include "kernels/unaligned.h"

#ifdef __aarch64__
#include <arm_neon.h>
#endif

// A register of floats for each instruction set, with the few operations that C++ cannot say. Registers go by
// reference, as a call between two instruction sets cannot pass them by value.
namespace hcomd {

inline int byteAt(const std::byte* bytes, size_t i) { return std::to_integer<int>(bytes[i]); }
// An even element is in the low half of its byte.
inline int nibbleAt(const std::byte* bytes, size_t i) { return (byteAt(bytes, i / 2) >> (i % 2 * 4)) & 15; }

// NEON, or SSE2.
struct PortableLanes {
  static constexpr size_t kCount = 4;
  using Floats = float __attribute__((vector_size(16)));

  template <typename At>
  static void fill(Floats& to, const At& at) {
    to = Floats{at(0), at(1), at(2), at(3)};
  }

#ifdef __aarch64__
  static void bytes(const std::byte* from, Floats& to) {
    to = vcvtq_f32_u32(vmovl_u16(vget_low_u16(vmovl_u8(vcreate_u8(loadAt<uint32_t>(from, 0))))));
  }
  static void nibbles(const std::byte* from, Floats& to) {
    const uint32x4_t shifted = vshlq_u32(vdupq_n_u32(loadAt<uint16_t>(from, 0)), int32x4_t{0, -4, -8, -12});
    to = vcvtq_f32_u32(vandq_u32(shifted, vdupq_n_u32(15)));
  }
  static void float16s(const std::byte* from, Floats& to) { to = vcvt_f32_f16(loadAt<float16x4_t>(from, 0)); }
  static void scaleFused(Floats& value, float scale, float bias) {
    value = vfmaq_n_f32(vdupq_n_f32(bias), value, scale);
  }
  static void multiplyAdd(Floats& sum, const Floats& a, const Floats& b) { sum = vfmaq_f32(sum, a, b); }
#else
  static void bytes(const std::byte* from, Floats& to) {
    fill(to, [=](size_t i) { return static_cast<float>(byteAt(from, i)); });
  }
  static void nibbles(const std::byte* from, Floats& to) {
    fill(to, [=](size_t i) { return static_cast<float>(nibbleAt(from, i)); });
  }
  static void float16s(const std::byte* from, Floats& to) {
    fill(to, [=](size_t i) { return static_cast<float>(Float16{loadAt<uint16_t>(from, i)}); });
  }
  // Rounds once on every machine.
  static void scaleFused(Floats& value, float scale, float bias) {
    for (size_t i = 0; i < kCount; i++) value[i] = std::fma(value[i], scale, bias);
  }
  // Rounds once or twice, whichever is faster.
  static void multiplyAdd(Floats& sum, const Floats& a, const Floats& b) { sum += a * b; }
#endif
  static void bfloat16s(const std::byte* from, Floats& to) {
    fill(to, [=](size_t i) { return static_cast<float>(Bfloat16{loadAt<uint16_t>(from, i)}); });
  }
  static void float16Pair(const std::byte* from, float& first, float& second) {
    first = static_cast<float>(Float16{loadAt<uint16_t>(from, 0)});
    second = static_cast<float>(Float16{loadAt<uint16_t>(from, 1)});
  }
};

#ifdef HCOMD_AVX2
struct Avx2Lanes {
  static constexpr size_t kCount = 8;
  using Floats = float __attribute__((vector_size(32)));

  HCOMD_AVX2 static void bytes(const std::byte* from, Floats& to) {
    to = _mm256_cvtepi32_ps(_mm256_cvtepu8_epi32(_mm_loadu_si64(from)));
  }
  HCOMD_AVX2 static void nibbles(const std::byte* from, Floats& to) {
    const __m256i shifted = _mm256_srlv_epi32(_mm256_set1_epi32(loadAt<int32_t>(from, 0)),
                                              _mm256_setr_epi32(0, 4, 8, 12, 16, 20, 24, 28));
    to = _mm256_cvtepi32_ps(_mm256_and_si256(shifted, _mm256_set1_epi32(15)));
  }
  HCOMD_AVX2 static void float16s(const std::byte* from, Floats& to) {
    to = _mm256_cvtph_ps(loadAt<__m128i>(from, 0));
  }
  HCOMD_AVX2 static void float16Pair(const std::byte* from, float& first, float& second) {
    const __m128 both = _mm_cvtph_ps(_mm_cvtsi32_si128(loadAt<int32_t>(from, 0)));
    first = both[0];
    second = both[1];
  }
  HCOMD_AVX2 static void bfloat16s(const std::byte* from, Floats& to) {
    to = _mm256_castsi256_ps(_mm256_slli_epi32(_mm256_cvtepu16_epi32(loadAt<__m128i>(from, 0)), 16));
  }
  HCOMD_AVX2 static void scaleFused(Floats& value, float scale, float bias) {
    value = _mm256_fmadd_ps(value, _mm256_set1_ps(scale), _mm256_set1_ps(bias));
  }
  HCOMD_AVX2 static void multiplyAdd(Floats& sum, const Floats& a, const Floats& b) {
    sum = _mm256_fmadd_ps(a, b, sum);
  }
};

struct Avx512Lanes {
  static constexpr size_t kCount = 16;
  using Floats = float __attribute__((vector_size(64)));
  // The forms without a mask trip g++ 12's warning about uninitialised values.
  static constexpr __mmask16 kAll = 0xffff;

  HCOMD_AVX512 static void bytes(const std::byte* from, Floats& to) { widen(loadAt<__m128i>(from, 0), to); }
  HCOMD_AVX512 static void nibbles(const std::byte* from, Floats& to) {
    const __m128i pairs = _mm_loadu_si64(from);
    widen(_mm_and_si128(_mm_unpacklo_epi8(pairs, _mm_srli_epi16(pairs, 4)), _mm_set1_epi8(15)), to);
  }
  HCOMD_AVX512 static void float16s(const std::byte* from, Floats& to) {
    to = _mm512_maskz_cvtph_ps(kAll, _mm256_loadu_epi16(from));
  }
  HCOMD_AVX512 static void float16Pair(const std::byte* from, float& first, float& second) {
    Avx2Lanes::float16Pair(from, first, second);
  }
  HCOMD_AVX512 static void bfloat16s(const std::byte* from, Floats& to) {
    const __m512i wide = _mm512_maskz_cvtepu16_epi32(kAll, _mm256_loadu_epi16(from));
    to = _mm512_castsi512_ps(_mm512_maskz_slli_epi32(kAll, wide, 16));
  }
  HCOMD_AVX512 static void scaleFused(Floats& value, float scale, float bias) {
    value = _mm512_fmadd_ps(value, _mm512_set1_ps(scale), _mm512_set1_ps(bias));
  }
  HCOMD_AVX512 static void multiplyAdd(Floats& sum, const Floats& a, const Floats& b) {
    sum = _mm512_fmadd_ps(a, b, sum);
  }

 private:
  HCOMD_AVX512 static void widen(__m128i codes, Floats& to) {
    to = _mm512_maskz_cvtepi32_ps(kAll, _mm512_maskz_cvtepu8_epi32(kAll, codes));
  }
};

template <typename Kernel>
[[gnu::flatten]] HCOMD_AVX2 void onAvx2(const Kernel& kernel) {
  kernel(Avx2Lanes{});
}

template <typename Kernel>
[[gnu::flatten]] HCOMD_AVX512 void onAvx512(const Kernel& kernel) {
  kernel(Avx512Lanes{});
}
#endif

// Tests lower it, to run the narrower kernels too.
inline size_t mostLanes = 16;

// Compiles `kernel(lanes)`, with all that it calls, once for each instruction set, and runs the widest. Its
// plain loops are then vectorised for that set too.
template <typename Kernel>
void vectorised(const Kernel& kernel) {
#ifdef HCOMD_AVX2
  if (mostLanes >= Avx512Lanes::kCount && hasAvx512()) return onAvx512(kernel);
  if (mostLanes >= Avx2Lanes::kCount && hasAvx2()) return onAvx2(kernel);
#endif
  kernel(PortableLanes{});
}

template <typename Floats>
void loadLanes(const void* from, Floats& to) {
  std::memcpy(&to, from, sizeof to);
}

template <typename Floats>
void storeLanes(void* to, const Floats& from) {
  std::memcpy(to, &from, sizeof from);
}

}  // namespace hcomd
