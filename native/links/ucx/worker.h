#pragma once

#include <ucp/api/ucp.h>

#include <condition_variable>
#include <functional>
#include <memory>
#include <mutex>
#include <string>
#include <thread>

#include "links/deadline.h"

namespace hcomd::ucx {

// Throws ENGINE_ERROR.
void require(ucs_status_t status, const std::string& action);

// A UCP worker, the lock that every UCX call and callback runs under, and the threads that move it on.
// Its own thread sleeps on the worker's descriptor. A job's thread takes over while it waits, as
// handing each block from one thread to another would cost two wake-ups.
class Worker {
 public:
  using Lock = std::unique_lock<std::mutex>;

  explicit Worker(const std::string& hostAddress);
  Worker(const Worker&) = delete;

  ucp_worker_h handle() const { return worker_.get(); }
  const std::string& transport() const { return transport_; }
  Lock lock() { return Lock(mutex_); }
  // Holds nothing if some thread, this one included, is at work.
  Lock tryLock();

  // `service` runs under the lock before each turn of UCX, and tells whether it did anything.
  void start(std::function<bool()> service);
  void stop();
  // Has `service` run soon. Any thread, with or without the lock.
  void wake() { ucp_worker_signal(handle()); }

  // Moves the worker on from the calling thread until `done`, which runs under the lock and may throw.
  void driveUntil(Lock& lock, const std::function<bool()>& done);
  // Tells that no job's thread will drive again soon. Needs the lock.
  void handBack();

 private:
  void run();
  bool step();
  void sleep(Lock& lock, int timeoutMs);

  std::string transport_;
  std::unique_ptr<ucp_context, decltype(&ucp_cleanup)> context_{nullptr, ucp_cleanup};
  std::unique_ptr<ucp_worker, decltype(&ucp_worker_destroy)> worker_{nullptr, ucp_worker_destroy};
  int descriptor_ = -1;

  std::mutex mutex_;
  std::condition_variable handedBack_;
  std::function<bool()> service_;
  unsigned drivers_ = 0;
  Clock::time_point drivenUntil_;
  bool stopping_ = false;
  std::thread thread_;
};

}  // namespace hcomd::ucx
