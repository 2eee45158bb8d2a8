#pragma once

#include <atomic>
#include <functional>
#include <memory>
#include <span>

#include "calls.h"

// What ACL gives the rest of the stand-in: contexts, device memory and streams.
namespace standin {

using Bytes = std::span<std::byte>;

// The device of this thread's context.
int requireContext();

// What lies behind a range of this thread's device. Queued work asks when it runs, so that it notices memory
// that was freed meanwhile.
Bytes behind(const void* devicePointer, uint64_t bytes);
bool isDevicePointer(const void* pointer);

// Set when a stream is aborted; work that waits must watch it.
using Aborted = std::atomic<bool>;
void enqueue(Stream stream, std::function<void(const Aborted&)> work);

}  // namespace standin
