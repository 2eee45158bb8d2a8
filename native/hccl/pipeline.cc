#include "hccl/pipeline.h"

#include "invariant.h"
#include "kernels/reduce.h"

namespace hcomd::hccl {
namespace {

bool aligned(const Memory& memory) { return memory.address % cann::kCopyAlignment == 0; }

size_t widening(const Step& step) {
  return step.average ? partialSizeOf(step.average->dtype) / sizeOf(step.average->dtype) : 1;
}

// Whether the stream can copy between a piece and its place in a buffer without the host.
bool staysOnDevice(const Window::Placed& placed, const Memory& buffer) {
  return placed.piece.onDevice && aligned(placed.piece) && aligned(buffer.part(placed.offset, 0));
}

// To the accumulator's width, or from it with the division.
void convert(const Average& average, const Memory& to, const Memory& from, uint64_t bytes, bool toPartial) {
  const Operand operand = {from.data(), !toPartial};
  reduce({average.dtype,
          Reduction::kAvg,
          {&operand, 1},
          to.data(),
          toPartial,
          bytes / sizeOf(average.dtype),
          average.contributors});
}

}  // namespace

// The window's own memory, if the call can work there. `other` is a window that shares the buffer.
std::optional<Memory> Pipeline::inPlace(const Step& step, const Window& window, const Window* other) const {
  if (window.pieces.size() != 1) return std::nullopt;
  const Memory& piece = window.pieces[0].piece;
  const bool copied = other != nullptr && other->bytes > 0;
  if (!piece.onDevice || piece.bytes != window.bytes || (copied && !aligned(piece))) return std::nullopt;
  // Nothing says that HCCL takes another process's memory as a buffer.
  if (step.call && device_.imports.holds(piece)) return std::nullopt;
  return piece;
}

Pipeline::Pipeline(const Device& device, uint64_t chunkBytes)
    : device_(device), chunkBytes_(chunkBytes), stream_(device) {}

void Pipeline::allocateSlots() {
  pinned_ = device_.allocatePinned(2 * slots_.size() * chunkBytes_);
  staging_ = device_.allocate(2 * slots_.size() * chunkBytes_);
  uint64_t offset = 0;
  for (Slot& slot : slots_) {
    slot.pinnedInput = pinned_->part(offset, chunkBytes_);
    slot.deviceInput = staging_->part(offset, chunkBytes_);
    slot.pinnedOutput = pinned_->part(offset + chunkBytes_, chunkBytes_);
    slot.deviceOutput = staging_->part(offset + chunkBytes_, chunkBytes_);
    offset += 2 * chunkBytes_;
  }
}

void Pipeline::run(const Deadline& deadline, cann::Comm watched,
                   const std::function<void(const Submit&)>& produce) {
  if (!staging_) allocateSlots();
  size_t next = 0;
  try {
    produce([&](Step step) {
      checkDeadline(deadline);
      begin(next, std::move(step));
      next = 1 - next;
      finish(next, deadline, watched);
    });
    finish(1 - next, deadline, watched);
    stream_.confirm(deadline);
  } catch (...) {
    inCall_ = false;
    stream_.abort();
    for (Slot& slot : slots_) slot.step.reset();
    throw;
  }
}

void Pipeline::begin(size_t index, Step next) {
  Slot& slot = slots_[index];
  const Step& step = slot.step.emplace(std::move(next));
  Memory input = slot.deviceInput;
  Memory output = slot.deviceOutput;
  if (step.oneBuffer) {
    input = inPlace(step, step.output, &step.input)
                .value_or(inPlace(step, step.input, &step.output).value_or(input));
    output = input;
  } else if (widening(step) == 1) {
    input = inPlace(step, step.input, nullptr).value_or(input);
    if (!step.average) output = inPlace(step, step.output, nullptr).value_or(output);
  }
  load(slot, input);
  if (step.call) {
    const cann::Stream stream = stream_.handle();
    inCall_ = true;
    step.call(pointerTo(input), pointerTo(output), stream);
    inCall_ = false;
  }
  store(slot, output);
  stream_.mark(index);
}

// Whatever passes through the host goes in one copy of the whole window; the device's pieces follow it.
void Pipeline::load(const Slot& slot, const Memory& buffer) {
  const Step& step = *slot.step;
  const bool widens = widening(step) > 1;
  const Memory& packed = widens ? slot.pinnedOutput : slot.pinnedInput;
  std::vector<Window::Placed> onDevice;
  bool throughHost = false;
  for (const auto& placed : step.input.pieces) {
    if (placed.piece.onDevice && placed.piece.address == buffer.address) continue;
    if (!widens && staysOnDevice(placed, buffer)) {
      onDevice.push_back(placed);
    } else {
      device_.copyNow(packed.part(placed.offset, placed.piece.bytes), placed.piece);
      throughHost = true;
    }
  }
  if (widens) convert(*step.average, slot.pinnedInput, packed, step.input.bytes, true);
  if (throughHost) stream_.copy(buffer, slot.pinnedInput.part(0, step.input.bytes * widening(step)));
  for (const auto& [piece, offset] : onDevice) stream_.copy(buffer.part(offset, piece.bytes), piece);
}

void Pipeline::store(Slot& slot, const Memory& buffer) {
  const Step& step = *slot.step;
  slot.deliveries.clear();
  for (const auto& placed : step.output.pieces) {
    if (placed.piece.onDevice && placed.piece.address == buffer.address) continue;
    if (!step.average && staysOnDevice(placed, buffer)) {
      stream_.copy(placed.piece, buffer.part(placed.offset, placed.piece.bytes));
    } else {
      slot.deliveries.push_back(placed);
    }
  }
  if (!slot.deliveries.empty()) {
    stream_.copy(slot.pinnedOutput, buffer.part(0, step.output.bytes * widening(step)));
  }
}

void Pipeline::finish(size_t index, const Deadline& deadline, cann::Comm watched) {
  Slot& slot = slots_[index];
  if (!slot.step) return;
  stream_.await(index, deadline, watched);
  const Step& step = *slot.step;
  if (step.average) convert(*step.average, slot.pinnedInput, slot.pinnedOutput, step.output.bytes, false);
  const Memory& packed = step.average ? slot.pinnedInput : slot.pinnedOutput;
  for (const auto& [piece, offset] : slot.deliveries)
    device_.copyNow(piece, packed.part(offset, piece.bytes));
  if (step.onDone) step.onDone();
  slot.step.reset();
}

void Pipeline::copyOnHost(const Pieces& to, Cursor sources) const {
  for (const Memory& target : to) {
    Window window;
    sources.moveInto(window, target.bytes);
    for (const auto& [piece, offset] : window.pieces)
      device_.copyNow(target.part(offset, piece.bytes), piece);
  }
}

void Pipeline::copy(const Pieces& to, const Pieces& from, const Deadline& deadline) {
  Cursor targets(to);
  Cursor sources(from);
  invariant(targets.leftBytes() == sources.leftBytes(), "a copy's two sides differ");
  if (std::ranges::none_of(to, &Memory::onDevice) && std::ranges::none_of(from, &Memory::onDevice)) {
    return copyOnHost(to, sources);
  }
  // A short first step brings the rest of the device's side into alignment.
  uint64_t stepBytes = chunkBytes_;
  for (const Pieces* side : {&from, &to}) {
    if (side->empty() || !side->front().onDevice || aligned(side->front())) continue;
    stepBytes = cann::kCopyAlignment - side->front().address % cann::kCopyAlignment;
  }
  run(deadline, nullptr, [&](const Submit& submit) {
    for (; sources.leftBytes() > 0; stepBytes = chunkBytes_) {
      Step step{.oneBuffer = true};
      sources.moveInto(step.input, stepBytes);
      targets.moveInto(step.output, stepBytes);
      submit(std::move(step));
    }
  });
}

}  // namespace hcomd::hccl
