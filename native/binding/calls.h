#pragma once

#include <napi.h>

#include <exception>
#include <type_traits>

#include "binding/fiber.h"
#include "binding/js_thread.h"
#include "binding/workers.h"

// How JavaScript calls native code: exported functions, their errors, and work off the event loop.
namespace hcomd::binding {

using Arguments = Napi::CallbackInfo;

// Work on up to this many bytes takes about 0.1 ms, less than handing it to a thread and back.
inline constexpr size_t kInlineBytes = 2 << 20;
inline constexpr size_t kNotInline = kInlineBytes + 1;
// Work of each length has threads of its own, so that it waits only for its like: a few milliseconds, up to a
// second, and longer.
inline constexpr size_t kShortBytes = 32 << 20;
inline constexpr size_t kMediumBytes = size_t{2} << 30;

struct Addon {
  static Addon& of(Napi::Env env) { return *env.GetInstanceData<Addon>(); }

  std::shared_ptr<JsThread> jsThread;
  // (code, detail, ranks, hcclResult) => HcomdError
  Napi::FunctionReference makeError;
  // For work that computes. What waits for a peer or a device needs Workers of its own.
  Workers workers{4};
  Workers mediumWorkers{4};
  Workers longWorkers{2, Workers::Priority::kLow};
  // Filling and checking gigabytes of weights, and compacting shards, which must leave the cores to lookups.
  Workers segmentWorkers{4, Workers::Priority::kLow};
  // A rank has one engine slot, so one fiber and one thread run all its jobs.
  Fiber hostFiber;
  Workers hostEngine{1};
};

Napi::Value toJsError(Napi::Env env, const std::exception_ptr& thrown);

// Whatever `function` throws reaches JavaScript as an error.
void define(Napi::Object exports, const char* name, Napi::Value (*function)(const Arguments&));

// Runs `work` on a worker, and gives a promise of what it returns: a function that makes the result on the
// JavaScript thread. The call's arguments stay alive meanwhile, and what `work` holds is dropped first.
using Finish = std::function<Napi::Value(Napi::Env)>;
Napi::Value runOn(Workers& workers, const Arguments& arguments, std::function<Finish()> work);

inline Napi::Value finishWithNothing(Napi::Env env) { return env.Undefined(); }

// Gives the result itself when `quick`, and otherwise a promise of it.
template <typename Work>
Napi::Value run(const Arguments& arguments, bool quick, Work work) {
  if (quick) return work()(arguments.Env());
  return runOn(Addon::of(arguments.Env()).workers, arguments, std::move(work));
}

// The same for work that costs about as much as copying `costBytes`, however many they are.
template <typename Work>
Napi::Value runSized(const Arguments& arguments, size_t costBytes, Work work) {
  if (costBytes <= kShortBytes) return run(arguments, costBytes <= kInlineBytes, std::move(work));
  Addon& addon = Addon::of(arguments.Env());
  return runOn(costBytes <= kMediumBytes ? addon.mediumWorkers : addon.longWorkers, arguments,
               std::move(work));
}

}  // namespace hcomd::binding
