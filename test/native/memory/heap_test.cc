#include "memory/heap.h"

#include <sys/stat.h>

#include <algorithm>
#include <cstring>

#include "check.h"

namespace hcomd::test {
namespace {

constexpr uint64_t kMiB = 1 << 20;

// A heap of 1 GiB on a machine with 128 MiB.
struct Squeezed {
  uint64_t residentBytes() const {
    struct stat status {};
    fstat(static_cast<int>(heap->file().identity().descriptor), &status);
    return status.st_blocks * 512;
  }

  // Gives the blocks that fitted.
  std::vector<std::shared_ptr<Block>> fill(uint64_t bytes) const {
    std::vector<std::shared_ptr<Block>> blocks;
    try {
      while (residentBytes() < 128 * kMiB)
        std::memset(blocks.emplace_back(heap->allocate(bytes))->data(), 1, bytes);
    } catch (const Error&) {
      return blocks;
    }
    return {};
  }

  const std::shared_ptr<Heap> heap = std::make_shared<Heap>(
      1024 * kMiB, [this] { return 128 * kMiB - std::min(128 * kMiB, residentBytes()); });
};

TEST(smallBlocksAreRefusedBeforeTheMachineIsFullAndGiveTheirPagesBack) {
  const Squeezed machine;
  for (int round = 0; round < 2; round++) {
    auto blocks = machine.fill(100'000);
    CHECK(blocks.size() > 400, blocks.size());
    if (round > 0) std::ranges::reverse(blocks);
    for (auto& block : blocks) block.reset();
    CHECK(machine.residentBytes() <= 4 * kMiB, machine.residentBytes());
  }
}

TEST(aRefusedBlockTakesNoPagesWhileADeviceKeepsThem) {
  const Squeezed machine;
  const auto keeping = machine.heap->keepPages();
  CHECK(machine.fill(256 * kMiB).empty());
  CHECK(machine.residentBytes() == 0 && machine.heap->usedBytes() == 0, machine.residentBytes());
}

}  // namespace
}  // namespace hcomd::test
