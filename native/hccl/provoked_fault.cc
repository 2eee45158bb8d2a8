#include "hccl/provoked_fault.h"

#include <random>

namespace hcomd::hccl {

bool copyFromFreedMemory(Pipeline& pipeline) {
  // Enough that the device is still at them when the memory goes.
  constexpr uint64_t kBytes = 64 << 20;
  constexpr int kCopies = 512;
  const Device& device = pipeline.device();
  auto source = device.allocate(kBytes);
  const auto target = device.allocate(kBytes);
  std::vector<std::byte> sent(cann::kCopyAlignment);
  std::vector<std::byte> landed(sent.size());
  std::random_device random;
  std::ranges::generate(sent, [&] { return static_cast<std::byte>(random()); });
  device.copyNow(source->part(0, sent.size()), Memory::of(sent));

  Step step;
  step.output.append(Memory::of(landed));
  step.call = [&](void*, void* output, cann::Stream stream) {
    const auto copy = [&](void* to, uint64_t bytes) {
      HCOMD_CALL(device.library, aclrtMemcpyAsync, to, bytes, pointerTo(*source), bytes,
                 cann::CopyKind::kDeviceToDevice, stream);
    };
    for (int i = 0; i < kCopies; i++) copy(pointerTo(*target), kBytes);
    copy(output, sent.size());
    source.reset();
  };
  pipeline.run(Deadline(std::chrono::minutes(1)), nullptr,
               [&](const Pipeline::Submit& submit) { submit(step); });
  return landed == sent;
}

}  // namespace hcomd::hccl
