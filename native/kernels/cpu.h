#pragma once

// x86 paths are compiled beside the portable ones and chosen at run time, so one build runs on any machine.
#if defined(__x86_64__)
#include <cpuid.h>
#include <immintrin.h>

#define HCOMD_AVX2 __attribute__((target("avx2,f16c")))

namespace hcomd {

inline bool hasAvx2() {
  static const bool supported = [] {
    unsigned eax = 0, ebx = 0, ecx = 0, edx = 0;
    return __builtin_cpu_supports("avx2") && __get_cpuid(1, &eax, &ebx, &ecx, &edx) && (ecx & bit_F16C);
  }();
  return supported;
}

}  // namespace hcomd
#endif
