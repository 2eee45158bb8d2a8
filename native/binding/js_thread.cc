#include "binding/js_thread.h"

namespace hcomd::binding {

std::shared_ptr<JsThread> JsThread::start(Napi::Env env) {
  auto thread = std::make_shared<JsThread>();
  thread->queue_ = decltype(queue_)::New(env, "hcomd", 0, 1);
  thread->queue_.Unref(env);
  // Hooks run newest first, so this one runs before the queue is destroyed.
  env.AddCleanupHook([thread] {
    const std::lock_guard lock(thread->mutex_);
    thread->closed_ = true;
  });
  return thread;
}

void JsThread::run(Napi::Env env, Napi::Function, std::nullptr_t*, Call* call) {
  const std::unique_ptr<Call> owned(call);
  if (env == nullptr) return;
  try {
    (*call)(env);
  } catch (const Napi::Error& error) {
    napi_fatal_exception(env, error.Value());
  }
}

void JsThread::post(Call call) {
  const std::lock_guard lock(mutex_);
  if (!closed_) queue_.NonBlockingCall(new Call(std::move(call)));
}

std::shared_ptr<Napi::ObjectReference> JsThread::retain(Napi::Object object) {
  return {new Napi::ObjectReference(Napi::Persistent(object)),
          [self = shared_from_this()](Napi::ObjectReference* reference) {
            if (std::this_thread::get_id() == self->id_) {
              delete reference;
            } else {
              self->post([reference](Napi::Env) { delete reference; });
            }
          }};
}

void JsThread::beginWork(Napi::Env env) {
  if (working_++ == 0) queue_.Ref(env);
}

void JsThread::endWork(Napi::Env env) {
  if (--working_ == 0) queue_.Unref(env);
}

}  // namespace hcomd::binding
