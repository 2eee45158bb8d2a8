#include "binding/calls.h"

#include "binding/values.h"

namespace hcomd::binding {
namespace {

Napi::Value makeError(Napi::Env env, const Error& error) {
  return Addon::of(env).makeError.Call({Napi::String::New(env, error.code),
                                        Napi::String::New(env, error.what()), toArray(env, error.ranks),
                                        Napi::Number::New(env, error.hcclResult)});
}

}  // namespace

Napi::Value toJsError(Napi::Env env, const std::exception_ptr& thrown) {
  try {
    std::rethrow_exception(thrown);
  } catch (const Napi::Error& error) {
    return error.Value();
  } catch (const Error& error) {
    return makeError(env, error);
  } catch (const std::bad_alloc&) {
    return makeError(env, Error(code::kOutOfMemory, "the process is out of memory; send less at a time"));
  } catch (const std::exception& error) {
    return Napi::Error::New(env, error.what()).Value();
  }
}

void define(Napi::Object exports, const char* name, Napi::Value (*function)(const Arguments&)) {
  const auto guarded = [function](const Arguments& arguments) {
    try {
      return function(arguments);
    } catch (const std::exception&) {
      throw Napi::Error(arguments.Env(), toJsError(arguments.Env(), std::current_exception()));
    }
  };
  exports.Set(name, Napi::Function::New(exports.Env(), guarded, name));
}

Napi::Value runOn(Workers& workers, const Arguments& arguments, std::function<Finish()> work) {
  const Napi::Env env = arguments.Env();
  const auto jsThread = Addon::of(env).jsThread;
  auto inUse = Napi::Array::New(env, arguments.Length());
  for (uint32_t i = 0; i < arguments.Length(); i++) inUse.Set(i, arguments[i]);
  const auto deferred = Napi::Promise::Deferred::New(env);

  jsThread->beginWork(env);
  workers.submit([jsThread, deferred, retained = jsThread->retain(inUse), work = std::move(work)]() mutable {
    Finish finish;
    try {
      finish = work();
    } catch (const std::exception&) {
      finish = [thrown = std::current_exception()](Napi::Env) -> Napi::Value {
        std::rethrow_exception(thrown);
      };
    }
    work = nullptr;
    jsThread->post(
        [jsThread, deferred, retained = std::move(retained), finish = std::move(finish)](Napi::Env env) {
          jsThread->endWork(env);
          try {
            deferred.Resolve(finish(env));
          } catch (const std::exception&) {
            deferred.Reject(toJsError(env, std::current_exception()));
          }
        });
  });
  return deferred.Promise();
}

}  // namespace hcomd::binding
