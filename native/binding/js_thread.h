#pragma once

#include <napi.h>

#include <functional>
#include <memory>
#include <mutex>
#include <thread>

namespace hcomd::binding {

// The way from the addon's threads back to JavaScript. It does not keep the process alive by itself.
class JsThread : public std::enable_shared_from_this<JsThread> {
 public:
  static std::shared_ptr<JsThread> start(Napi::Env env);

  // Any thread. Calls run in order, and are dropped once the environment is closing.
  void post(std::function<void(Napi::Env)> call);

  // Keeps an object or function from being collected. Any thread may drop the result.
  std::shared_ptr<Napi::ObjectReference> retain(Napi::Object object);

  // JavaScript thread. The process stays alive between the two.
  void beginWork(Napi::Env env);
  void endWork(Napi::Env env);

 private:
  using Call = std::function<void(Napi::Env)>;
  static void run(Napi::Env env, Napi::Function, std::nullptr_t*, Call* call);

  const std::thread::id id_ = std::this_thread::get_id();
  Napi::TypedThreadSafeFunction<std::nullptr_t, Call, run> queue_;
  std::mutex mutex_;
  bool closed_ = false;
  size_t working_ = 0;
};

}  // namespace hcomd::binding
