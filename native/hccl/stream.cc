#include "hccl/stream.h"

#include <algorithm>
#include <thread>

namespace hcomd::hccl {

using namespace std::chrono_literals;

constexpr int32_t kSynchronizeMs = 1000;

void checkDeadline(const Deadline& deadline) {
  if (deadline.cancelled()) throw Error(code::kCancelled, "the job was cancelled");
  if (deadline.passed()) {
    throw Error(code::kTimeout, "timed out waiting for the device; look at the members' logs and CANN's");
  }
}

cann::Stream Stream::handle() {
  if (stream_ != nullptr) return stream_;
  HCOMD_CALL(library_, aclrtCreateStream, &stream_);
  // Otherwise the stream goes on after a failed task, and its events come as if all were well.
  HCOMD_CALL(library_, aclrtSetStreamFailureMode, stream_, cann::kStopOnFailure);
  return stream_;
}

void Stream::copy(const Memory& to, const Memory& from) {
  using enum cann::CopyKind;
  const auto kind = !to.onDevice ? kDeviceToHost : from.onDevice ? kDeviceToDevice : kHostToDevice;
  HCOMD_CALL(library_, aclrtMemcpyAsync, pointerTo(to), to.bytes, pointerTo(from), from.bytes, kind,
             handle());
}

void Stream::mark(size_t mark) {
  if (events_[mark] == nullptr)
    HCOMD_CALL(library_, aclrtCreateEventExWithFlag, &events_[mark], cann::kProgressEvent);
  HCOMD_CALL(library_, aclrtRecordEvent, events_[mark], handle());
}

// Polls, because a thread that is blocked inside ACL cannot be cancelled. Each sleep is an eighth of the wait
// so far, which bounds both the delay that polling adds and the processor time that it takes.
void Stream::await(size_t mark, const Deadline& deadline, cann::Comm watched) {
  const auto start = Clock::now();
  for (;;) {
    auto status = cann::EventStatus::kPending;
    HCOMD_CALL(library_, aclrtQueryEventStatus, events_[mark], &status);
    if (status == cann::EventStatus::kDone) return;
    checkDeadline(deadline);

    const Clock::duration waited = Clock::now() - start;
    if (watched != nullptr && waited > Deadline::kPollInterval) {
      auto fault = cann::Result::kSuccess;
      HCOMD_CALL(library_, HcclGetCommAsyncError, watched, &fault);
      library_.check(fault, "work on the communicator");
    }
    if (waited < 100us) {
      std::this_thread::yield();
    } else {
      std::this_thread::sleep_for(std::min<Clock::duration>(waited / 8, Deadline::kPollInterval));
    }
  }
}

void Stream::confirm(const Deadline& deadline) {
  for (;;) {
    const cann::AclResult result = library_.aclrtSynchronizeStreamWithTimeout(handle(), kSynchronizeMs);
    if (result != cann::kAclStreamTimeout) return library_.check(result, "a task on the device");
    checkDeadline(deadline);
  }
}

void Stream::abort() noexcept {
  if (stream_ == nullptr) return;
  if (library_.aclrtStreamAbort != nullptr) library_.aclrtStreamAbort(stream_);
  // Any other result, a failure too, says that the stream has stopped.
  while (library_.aclrtSynchronizeStreamWithTimeout(stream_, kSynchronizeMs) == cann::kAclStreamTimeout) {
  }
  destroy();
}

void Stream::destroy() noexcept {
  if (stream_ != nullptr) library_.aclrtDestroyStreamForce(std::exchange(stream_, nullptr));
  for (cann::Event& event : events_) {
    if (event != nullptr) library_.aclrtDestroyEvent(std::exchange(event, nullptr));
  }
}

std::optional<std::string> lastingFault(const Device& device) {
  Stream stream(device);
  try {
    stream.mark(0);
    stream.confirm(Deadline(10s));
  } catch (const Error& error) {
    // A device that is only busy or full may recover.
    if (std::string_view(error.code) == code::kEngineError) return error.what();
  }
  return std::nullopt;
}

}  // namespace hcomd::hccl
