#pragma once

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
  explicit Workers(size_t count) {
    for (size_t i = 0; i < count; i++) threads_.emplace_back([this] { run(); });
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
  void run() {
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
