// Streams and events. Queued work starts only once the host waits for it, so a missing wait always shows.
#include <condition_variable>
#include <deque>
#include <mutex>
#include <thread>
#include <utility>

#include "runtime.h"

namespace standin {
namespace {

class Queue {
 public:
  explicit Queue(DeviceContext& context) : context(context), thread_([this] { run(); }) {}

  ~Queue() {
    abort();
    thread_.join();
  }

  // Returns how many tasks have been queued.
  uint64_t add(std::function<void(const Aborted&)> work) {
    const std::lock_guard lock(mutex_);
    if (aborted_) throw Refusal(kAclStreamAborted, "the stream was aborted");
    context.requireUnharmed();
    tasks_.push_back({Call::current(), std::move(work)});
    return ++queued_;
  }

  // Whether the first `count` tasks, by default all, have ended, whether or not they failed.
  bool await(std::chrono::milliseconds timeout, uint64_t count = UINT64_MAX) {
    std::unique_lock lock(mutex_);
    count = std::min(count, queued_);
    released_ = queued_;
    changed_.notify_all();
    const auto done = [&] { return ended_ >= count || stopped_; };
    if (!done() && (timeout == 0ms || !changed_.wait_for(lock, timeout, done))) return false;
    if (context.failed && !failure_.empty()) throw Refusal(kTaskFailed, failure_);
    context.requireUnharmed();
    if (ended_ < count) throw Refusal(kAclStreamAborted, "the stream was aborted");
    return true;
  }

  // Throws, once, what a task threw.
  void reportFailure() {
    const std::lock_guard lock(mutex_);
    if (!failure_.empty()) throw Refusal(kTaskFailed, std::exchange(failure_, ""));
  }

  void abort() {
    const std::lock_guard lock(mutex_);
    aborted_ = true;
    changed_.notify_all();
  }

  DeviceContext& context;

 private:
  struct Task {
    Call call;
    std::function<void(const Aborted&)> work;
  };

  // Returns why the task failed, or nothing.
  std::string perform(const Task& task) {
    Call::current() = task.call;
    while (!aborted_ && (task.call.fault() == "stall" || task.call.fault() == "remote")) {
      std::this_thread::sleep_for(5ms);
    }
    if (task.call.fault() == "fail") return "an injected fault";
    try {
      if (!aborted_) task.work(aborted_);
    } catch (const Refusal& refusal) {
      return refusal.what();
    }
    return "";
  }

  void run() {
    std::unique_lock lock(mutex_);
    while (failure_.empty() || !context.stopsOnFailure) {
      changed_.wait(lock, [this] { return aborted_ || ended_ < released_; });
      if (aborted_) break;
      const Task task = std::move(tasks_.front());
      tasks_.pop_front();
      lock.unlock();
      const std::string failure = perform(task);
      lock.lock();
      if (!failure.empty()) failure_ = failure;
      if (!failure.empty() && context.stopsOnFailure) context.failed = true;
      if (!aborted_) ended_++;
      changed_.notify_all();
    }
    stopped_ = true;
    changed_.notify_all();
  }

  std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<Task> tasks_;
  uint64_t queued_ = 0;
  uint64_t released_ = 0;
  uint64_t ended_ = 0;
  Aborted aborted_ = false;
  bool stopped_ = false;
  std::string failure_;
  std::thread thread_;
};

struct Mark {
  bool reusable;
  Stream stream = nullptr;
  uint64_t count = 0;
};

Queue& queueOf(Stream stream) {
  require(stream != nullptr, Result::kPointer, "the stream is null");
  auto& queue = *static_cast<Queue*>(stream);
  requireContext();
  require(&queue.context == Call::current().context, kAclForeignStream,
          "the stream belongs to another context");
  return queue;
}

}  // namespace

DeviceContext& contextOf(Stream stream) { return queueOf(stream).context; }

void enqueue(Stream stream, std::function<void(const Aborted&)> work) {
  queueOf(stream).add(std::move(work));
}

AclResult aclrtCreateStream(Stream* stream) {
  requireContext();
  *stream = new Queue(*Call::current().context);
  return 0;
}

AclResult aclrtSetStreamFailureMode(Stream stream, uint64_t mode) {
  if (mode == kStopOnFailure) contextOf(stream).stopsOnFailure = true;
  return 0;
}

AclResult aclrtDestroyStreamForce(Stream stream) {
  delete &queueOf(stream);
  return 0;
}

AclResult aclrtStreamAbort(Stream stream) {
  if (!isNewer()) throw Refusal(kAclNotSupported, "the chip cannot abort a stream");
  trace("");
  queueOf(stream).abort();
  return 0;
}

AclResult aclrtSynchronizeStreamWithTimeout(Stream stream, int32_t milliseconds) {
  const auto timeout = milliseconds < 0 ? 24h : std::chrono::milliseconds(milliseconds);
  if (!queueOf(stream).await(timeout)) return kAclStreamTimeout;
  queueOf(stream).reportFailure();
  return 0;
}

AclResult aclrtCreateEvent(Event* event) {
  requireContext();
  *event = new Mark{false};
  return 0;
}

AclResult aclrtCreateEventExWithFlag(Event* event, uint32_t flags) {
  requireContext();
  require(flags == kProgressEvent, kAclInvalidParameter, "the stand-in has only events that tell progress");
  *event = new Mark{true};
  return 0;
}

AclResult aclrtDestroyEvent(Event event) {
  delete static_cast<Mark*>(event);
  return 0;
}

AclResult aclrtRecordEvent(Event event, Stream stream) {
  Mark& mark = *static_cast<Mark*>(event);
  expect(mark.reusable || mark.stream == nullptr, "an event from aclrtCreateEvent is recorded again");
  mark = {mark.reusable, stream, queueOf(stream).add([](const Aborted&) {})};
  return 0;
}

AclResult aclrtQueryEventStatus(Event event, EventStatus* status) {
  const Mark& mark = *static_cast<Mark*>(event);
  *status = queueOf(mark.stream).await(0ms, mark.count) ? EventStatus::kDone : EventStatus::kPending;
  return 0;
}

}  // namespace standin
