#pragma once

#include <atomic>
#include <functional>
#include <optional>

#include "hccl/stream.h"
#include "hccl/window.h"

namespace hcomd::hccl {

// HCCL has no average. It sums, 16-bit floats as float32 so that the sum cannot overflow, and the host
// divides.
struct Average {
  Dtype dtype;
  size_t contributors;
};

// One chunk of work: bring `input` to the device, make one call, and put `output` where it belongs.
struct Step {
  Window input;
  Window output;
  // Queues work on the stream. Neither pointer is null. A plain copy has none.
  std::function<void(void* input, void* output, cann::Stream)> call;
  // The call reads and writes one buffer.
  bool oneBuffer = false;
  std::optional<Average> average;
  // Runs once the output is in place.
  std::function<void()> onDone;
};

// Runs steps on a stream through two sets of staging buffers: the host packs the next step and unpacks the
// last while the device works. Contiguous device memory of this process's own goes to the call as it is. Used
// by one thread.
class Pipeline {
 public:
  using Submit = std::function<void(Step)>;

  // No window may be longer than `chunkBytes`, a multiple of kCopyAlignment.
  Pipeline(const Device& device, uint64_t chunkBytes);

  const Device& device() const { return device_; }
  uint64_t chunkBytes() const { return chunkBytes_; }
  // Any thread. A call may wait for its peers before it queues anything, and cannot be given up meanwhile.
  bool isInCall() const { return inCall_; }

  // Runs the steps that `produce` submits. Returns or throws only when the device has let go of their memory.
  void run(const Deadline& deadline, cann::Comm watched, const std::function<void(const Submit&)>& produce);
  // The two lists have the same number of bytes, on either side and cut in any way.
  void copy(const Pieces& to, const Pieces& from, const Deadline& deadline);

 private:
  struct Slot {
    Memory pinnedInput, pinnedOutput, deviceInput, deviceOutput;
    std::optional<Step> step;
    // What the host has to deliver from `pinnedOutput`.
    std::vector<Window::Placed> deliveries;
  };

  std::optional<Memory> inPlace(const Step& step, const Window& window, const Window* other) const;
  void allocateSlots();
  void copyOnHost(const Pieces& to, Cursor sources) const;
  void begin(size_t slot, Step step);
  void load(const Slot& slot, const Memory& buffer);
  void store(Slot& slot, const Memory& buffer);
  void finish(size_t slot, const Deadline& deadline, cann::Comm watched);

  const Device& device_;
  const uint64_t chunkBytes_;
  std::shared_ptr<Memory> pinned_;
  std::shared_ptr<Memory> staging_;
  std::atomic<bool> inCall_ = false;
  Stream stream_;
  std::array<Slot, Stream::kMarks> slots_;
};

}  // namespace hcomd::hccl
