#pragma once

#include <cstddef>
#include <cstdint>

#include "kernels/prefetch.h"

// For passes over more memory than the cache holds.
namespace hcomd {

// Registered memory has small pages, and a CPU's own prefetcher stops at the end of each.
inline void prefetchNextPage(const void* reading) {
  prefetch(reinterpret_cast<const void*>(reinterpret_cast<uintptr_t>(reading) + 4096));
}

// A memcpy that leaves the target out of the cache, and so need not fetch it first. The C library does that
// too, but only for one large copy, not for each chunk of one.
void copyPastCache(std::byte* to, const std::byte* from, size_t bytes);

}  // namespace hcomd
