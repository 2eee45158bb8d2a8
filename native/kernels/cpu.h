#pragma once

// x86 paths are compiled beside the portable ones and chosen at run time, so one build runs on any machine.
#if defined(__x86_64__)
#include <cpuid.h>
#include <immintrin.h>

#define HCOMD_AVX2 __attribute__((target("avx2,f16c,fma")))
#define HCOMD_AVX512 __attribute__((target("avx2,f16c,fma,avx512f,avx512bw,avx512dq,avx512vl")))

namespace hcomd {

inline bool hasAvx2() {
  static const bool supported = [] {
    unsigned eax = 0, ebx = 0, ecx = 0, edx = 0;
    return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") &&
           __get_cpuid(1, &eax, &ebx, &ecx, &edx) && (ecx & bit_F16C);
  }();
  return supported;
}

inline bool hasAvx512() {
  static const bool supported = hasAvx2() && __builtin_cpu_supports("avx512bw") &&
                                __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512vl");
  return supported;
}

}  // namespace hcomd
#endif
