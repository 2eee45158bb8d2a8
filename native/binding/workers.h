#pragma once

#include <sys/resource.h>
#include <unistd.h>

#include <condition_variable>
#include <deque>
#include <functional>
#include <mutex>
#include <thread>
#include <vector>

namespace hcomd::binding {

// Threads that take tasks in order. Destroying them finishes what is queued.
class Workers {
 public:
  enum class Priority : uint8_t { kUsual, kLow };

  explicit Workers(size_t count, Priority priority = Priority::kUsual) {
    for (size_t i = 0; i < count; i++) threads_.emplace_back([this, priority] { run(priority); });
  }

  ~Workers() {
    for (size_t i = 0; i < threads_.size(); i++) submit(nullptr);
    for (std::thread& thread : threads_) thread.join();
  }

  void submit(std::function<void()> task) {
    {
      const std::lock_guard lock(mutex_);
      tasks_.push_back(std::move(task));
    }
    arrived_.notify_one();
  }

 private:
  void run(Priority priority) {
    // On Linux a nice value is a thread's own.
    constexpr int kNicer = 5;
    if (priority == Priority::kLow)
      setpriority(PRIO_PROCESS, gettid(), getpriority(PRIO_PROCESS, 0) + kNicer);
    while (const std::function<void()> task = next()) task();
  }

  std::function<void()> next() {
    std::unique_lock lock(mutex_);
    arrived_.wait(lock, [this] { return !tasks_.empty(); });
    std::function<void()> task = std::move(tasks_.front());
    tasks_.pop_front();
    return task;
  }

  std::mutex mutex_;
  std::condition_variable arrived_;
  std::deque<std::function<void()>> tasks_;
  std::vector<std::thread> threads_;
};

}  // namespace hcomd::binding
