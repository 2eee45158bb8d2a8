#include "kernels/reduce.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <type_traits>

#include "kernels/cpu.h"
#include "kernels/half.h"
#include "kernels/stream.h"

namespace hcomd {
namespace {

template <typename T>
constexpr bool kIsHalf = std::is_class_v<T>;

template <typename T>
using Accumulator = std::conditional_t<kIsHalf<T>, float, T>;

// A comparison with a NaN `b` is false, so either NaN is chosen.
template <Reduction kReduction, typename A>
A combine(A a, A b) {
  // Narrow integers would be promoted to int, whose overflow is undefined.
  using Wrapping = std::common_type_t<A, unsigned>;
  if constexpr (kReduction == Reduction::kSum) return static_cast<A>(static_cast<Wrapping>(a) + b);
  if constexpr (kReduction == Reduction::kProd) return static_cast<A>(static_cast<Wrapping>(a) * b);
  if constexpr (kReduction == Reduction::kMin) return (a < b) | std::isnan(a) ? a : b;
  if constexpr (kReduction == Reduction::kMax) return (a > b) | std::isnan(a) ? a : b;
}

struct Portable {
  template <size_t kWidth, typename T, typename A>
  static void load(const T* from, A* to) {
    for (size_t i = 0; i < kWidth; i++) to[i] = static_cast<A>(from[i]);
  }

  template <size_t kWidth, typename T, typename A>
  static void store(const A* from, T* to) {
    for (size_t i = 0; i < kWidth; i++) {
      if constexpr (kIsHalf<T>) {
        to[i] = T::from(from[i]);
      } else {
        to[i] = from[i];
      }
    }
  }
};

#if defined(__x86_64__)
// Whole-register loads and stores, which let the compiler keep a block's accumulators out of memory.
struct Avx2 {
  template <size_t kWidth, typename T, typename A>
  HCOMD_AVX2 static void load(const T* from, A* to) {
    for (size_t i = 0; i < kWidth; i += 32 / sizeof(A)) {
      if constexpr (kIsHalf<T>) {
        const __m128i halves = _mm_loadu_si128(reinterpret_cast<const __m128i*>(from + i));
        _mm256_storeu_ps(to + i, std::is_same_v<T, Float16> ? _mm256_cvtph_ps(halves)
                                                            : _mm256_castsi256_ps(_mm256_slli_epi32(
                                                                  _mm256_cvtepu16_epi32(halves), 16)));
      } else {
        _mm256_storeu_si256(reinterpret_cast<__m256i*>(to + i),
                            _mm256_loadu_si256(reinterpret_cast<const __m256i*>(from + i)));
      }
    }
  }

  // Rounds eight floats as Bfloat16::from does, each into the low half of its word. A NaN here was read as a
  // bfloat16 or made by arithmetic, so its low half is zero and rounding leaves it alone.
  HCOMD_AVX2 static __m256i toBfloat16(const float* from) {
    const __m256i words = _mm256_loadu_si256(reinterpret_cast<const __m256i*>(from));
    const __m256i odd = _mm256_and_si256(_mm256_srli_epi32(words, 16), _mm256_set1_epi32(1));
    return _mm256_srli_epi32(_mm256_add_epi32(_mm256_add_epi32(words, _mm256_set1_epi32(0x7fff)), odd), 16);
  }

  template <size_t kWidth, typename T, typename A>
  HCOMD_AVX2 static void store(const A* from, T* to) {
    if constexpr (std::is_same_v<T, Float16>) {
      for (size_t i = 0; i < kWidth; i += 8) {
        _mm_storeu_si128(reinterpret_cast<__m128i*>(to + i),
                         _mm256_cvtps_ph(_mm256_loadu_ps(from + i), _MM_FROUND_TO_NEAREST_INT));
      }
    } else if constexpr (kIsHalf<T>) {
      for (size_t i = 0; i < kWidth; i += 16) {
        // Packing interleaves the two registers' halves.
        const __m256i packed = _mm256_packus_epi32(toBfloat16(from + i), toBfloat16(from + i + 8));
        _mm256_storeu_si256(reinterpret_cast<__m256i*>(to + i),
                            _mm256_permute4x64_epi64(packed, 0b11'01'10'00));
      }
    } else {
      load<kWidth>(from, to);
    }
  }
};
#endif

// Folds kWidth elements of every operand, starting at element `at`.
template <typename Path, typename T, Reduction kReduction, size_t kWidth, bool kPartials = kIsHalf<T>>
void reduceBlock(const ReduceCall& call, size_t at) {
  using A = Accumulator<T>;
  const auto load = [at](const Operand& operand, A* to) {
    if (kPartials && operand.partial) {
      Path::template load<kWidth>(reinterpret_cast<const A*>(operand.data) + at, to);
    } else {
      const T* from = reinterpret_cast<const T*>(operand.data) + at;
      for (size_t i = 0; i < kWidth; i += 64 / sizeof(T)) prefetchNextPage(from + i);
      Path::template load<kWidth>(from, to);
    }
  };

  A total[kWidth];
  load(call.operands[0], total);
  for (const Operand& operand : call.operands.subspan(1)) {
    A next[kWidth];
    load(operand, next);
    for (size_t i = 0; i < kWidth; i++) total[i] = combine<kReduction>(total[i], next[i]);
  }

  if (kPartials && call.partialResult) {
    return Path::template store<kWidth>(total, reinterpret_cast<A*>(call.result) + at);
  }
  if constexpr (kReduction == Reduction::kSum && std::is_floating_point_v<A>) {
    if (call.reduction == Reduction::kAvg && !call.partialResult) {
      for (size_t i = 0; i < kWidth; i++) total[i] /= static_cast<A>(call.contributors);
    }
  }
  Path::template store<kWidth>(total, reinterpret_cast<T*>(call.result) + at);
}

// `call` is a copy, so that the compiler knows that no store changes it.
template <typename Path, typename T, Reduction kReduction>
void reduceAll(const ReduceCall call) {
  constexpr size_t kWidth = 128 / sizeof(Accumulator<T>);
  size_t at = 0;
  // The usual case has a loop of its own, as a choice of widths inside it costs halves their registers.
  if (kIsHalf<T> && !call.partialResult && std::ranges::none_of(call.operands, &Operand::partial)) {
    for (; at + kWidth <= call.count; at += kWidth) reduceBlock<Path, T, kReduction, kWidth, false>(call, at);
  }
  for (; at + kWidth <= call.count; at += kWidth) reduceBlock<Path, T, kReduction, kWidth>(call, at);
  for (; at < call.count; at++) reduceBlock<Portable, T, kReduction, 1>(call, at);
}

// Signed sums and products are taken unsigned: the bits are the same, and wrapping is defined.
template <typename Path, typename T, typename Unsigned = T>
void reduceAs(const ReduceCall& call) {
  if (call.reduction == Reduction::kMin) return reduceAll<Path, T, Reduction::kMin>(call);
  if (call.reduction == Reduction::kMax) return reduceAll<Path, T, Reduction::kMax>(call);
  if (call.reduction == Reduction::kProd) return reduceAll<Path, Unsigned, Reduction::kProd>(call);
  reduceAll<Path, Unsigned, Reduction::kSum>(call);
}

template <typename Path>
void reduceFloats(const ReduceCall& call) {
  if (call.dtype == Dtype::kFloat16) return reduceAs<Path, Float16>(call);
  if (call.dtype == Dtype::kBfloat16) return reduceAs<Path, Bfloat16>(call);
  if (call.dtype == Dtype::kFloat32) return reduceAs<Path, float>(call);
  reduceAs<Path, double>(call);
}

#if defined(__x86_64__)
HCOMD_AVX2 __attribute__((flatten)) void reduceFloatsWithAvx2(const ReduceCall& call) {
  reduceFloats<Avx2>(call);
}
#endif

}  // namespace

void reducePortably(const ReduceCall& call) {
  switch (call.dtype) {
    case Dtype::kInt8:
      return reduceAs<Portable, int8_t, uint8_t>(call);
    case Dtype::kInt16:
      return reduceAs<Portable, int16_t, uint16_t>(call);
    case Dtype::kInt32:
      return reduceAs<Portable, int32_t, uint32_t>(call);
    case Dtype::kInt64:
      return reduceAs<Portable, int64_t, uint64_t>(call);
    case Dtype::kUint8:
      return reduceAs<Portable, uint8_t>(call);
    case Dtype::kUint16:
      return reduceAs<Portable, uint16_t>(call);
    case Dtype::kUint32:
      return reduceAs<Portable, uint32_t>(call);
    case Dtype::kUint64:
      return reduceAs<Portable, uint64_t>(call);
    default:
      return reduceFloats<Portable>(call);
  }
}

void reduce(const ReduceCall& call) {
#if defined(__x86_64__)
  if (call.dtype >= Dtype::kFloat16 && hasAvx2()) return reduceFloatsWithAvx2(call);
#endif
  reducePortably(call);
}

}  // namespace hcomd
