#include <algorithm>
#include <optional>

#include "binding/calls.h"
#include "binding/exports.h"
#include "binding/operations.h"
#include "binding/runtime.h"
#include "binding/values.h"
#include "collectives/host_job.h"
#include "collectives/vote.h"
#include "invariant.h"

namespace hcomd::binding {
namespace {

// Handing a job to the engine's thread and back takes longer than a short job does. So a job of up to this
// many bytes, whose members share memory, starts on the event loop. It moves if the others keep it waiting.
constexpr uint64_t kShortJobBytes = 8 << 20;
constexpr std::chrono::microseconds kEventLoopWait{400};
constexpr uint64_t kBytesPerMicrosecond = 8 << 10;

// While it runs, the JavaScript thread touches only `began`, `doneBytes`, `deadline` and the connections.
struct BoundJob {
  HostJob job;
  std::vector<std::shared_ptr<void>> pins;
  std::atomic<bool> began = false;
  std::atomic<uint64_t> doneBytes = 0;

  // Set when it is armed.
  std::unique_ptr<Deadline> deadline;
  std::unique_ptr<JobResources> resources;
  std::shared_ptr<Runtime> runtime;
  bool checkFinite = false;
  std::optional<Rank> leader;
  bool tellsDone = false;

  // Set when it has ended.
  Usage usage;
  bool allDone = false;
  std::optional<NonFiniteCounter> nonFinite;
  std::exception_ptr failure;
};

Napi::Object usageToJs(Napi::Env env, Usage usage) {
  auto object = Napi::Object::New(env);
  object.Set("steps", toNumber(env, usage.steps));
  object.Set("scratchBytes", toNumber(env, usage.scratchBytes));
  return object;
}

Napi::Value createHostJob(const Arguments& arguments) {
  auto [operations, pins] = toOperations(arguments[0]);
  const auto bound = std::make_shared<BoundJob>();
  bound->job.team = {operations.at(0).self, toVector<uint32_t>(arguments[1])};
  bound->job.algorithm = parseName<Algorithm>(kAlgorithmNames, toString(arguments[2]));
  bound->job.operations = std::move(operations);
  bound->pins = std::move(pins);
  return wrap(arguments.Env(), bound);
}

Napi::Value plan(const Arguments& arguments) {
  return usageToJs(arguments.Env(), unwrap<BoundJob>(arguments[0])->job.plan());
}

Napi::Value arm(const Arguments& arguments) {
  const auto bound = unwrap<BoundJob>(arguments[0]);
  const auto runtime = unwrap<Runtime>(arguments[1]);
  const auto options = arguments[2].As<Napi::Object>();
  const Rank self = runtime->host.rank;

  std::vector<std::shared_ptr<Connection>> connections;
  for (const Rank member : bound->job.operations[0].members) {
    connections.push_back(member == self ? nullptr : runtime->connectionTo(member));
  }
  Memory scratch;
  if (!arguments[3].IsUndefined()) {
    const auto block = unwrap<Block>(arguments[3]);
    bound->pins.push_back(block);
    scratch = Memory::of(block->range(0, block->size()));
  }
  bound->runtime = runtime;
  bound->checkFinite = options.Get("checkFinite").ToBoolean();
  if (const Napi::Value leader = options.Get("leader"); !leader.IsUndefined())
    bound->leader = toUnsigned(leader);
  bound->tellsDone = !bound->checkFinite && options.Get("endsWithEngine").ToBoolean();
  bound->deadline =
      std::make_unique<Deadline>(std::chrono::milliseconds(toUnsigned(options.Get("timeoutMs"))));
  bound->resources = std::make_unique<JobResources>(JobResources{toUnsigned(options.Get("number")), self,
                                                                 std::move(connections), scratch,
                                                                 *bound->deadline, bound->doneBytes});
  return arguments.Env().Undefined();
}

void perform(BoundJob& bound) noexcept {
  try {
    if (bound.leader) vote(*bound.resources, *bound.leader);
    bound.began = true;
    bound.usage = bound.job.run(*bound.resources);
    if (bound.checkFinite) bound.nonFinite = countNonFinite(bound.job.operations);
    if (!bound.leader || !bound.tellsDone) return;
    const std::optional<Usage> ofAll = tellDone(*bound.resources, *bound.leader, bound.usage);
    bound.allDone = ofAll.has_value();
    bound.usage = ofAll.value_or(bound.usage);
  } catch (const std::exception&) {
    bound.failure = std::current_exception();
  }
}

Finish resultOf(const BoundJob& bound) {
  if (bound.failure) std::rethrow_exception(bound.failure);
  return [usage = bound.usage, allDone = bound.allDone, nonFinite = bound.nonFinite](Napi::Env env) {
    auto outcome = usageToJs(env, usage);
    if (allDone) outcome.Set("allDone", true);
    if (nonFinite) outcome.Set("nonFinite", toObject(env, *nonFinite));
    return outcome;
  };
}

Napi::Value runJob(const Arguments& arguments) {
  const auto bound = unwrap<BoundJob>(arguments[0]);
  invariant(static_cast<bool>(bound->resources), "a job ran before it was armed");
  Addon& addon = Addon::of(arguments.Env());
  uint64_t bytes = 0;
  for (const Operation& operation : bound->job.operations) bytes += operation.totalBytes;
  const auto isNear = [](const auto& connection) { return !connection || connection->sharesMemory(); };
  if (bytes > kShortJobBytes || !std::ranges::all_of(bound->resources->connections, isNear)) {
    return runOn(addon.hostEngine, arguments, [bound] {
      perform(*bound);
      return resultOf(*bound);
    });
  }
  Fiber& fiber = addon.hostFiber;
  bound->deadline->borrowThread(kEventLoopWait + std::chrono::microseconds(bytes / kBytesPerMicrosecond),
                                [&fiber] { fiber.pause(); });
  if (fiber.start([job = bound.get()] { perform(*job); })) return resultOf(*bound)(arguments.Env());
  return runOn(addon.hostEngine, arguments, [bound, &fiber] {
    fiber.resume();
    return resultOf(*bound);
  });
}

Napi::Value began(const Arguments& arguments) {
  return Napi::Boolean::New(arguments.Env(), unwrap<BoundJob>(arguments[0])->began);
}

Napi::Value doneBytes(const Arguments& arguments) {
  return toNumber(arguments.Env(), unwrap<BoundJob>(arguments[0])->doneBytes.load(std::memory_order_relaxed));
}

Napi::Value cancel(const Arguments& arguments) {
  if (const auto bound = unwrap<BoundJob>(arguments[0]); bound->resources) {
    bound->deadline->cancel();
    // A refused vote ends this way, and its job cannot start again before.
    for (const auto& connection : bound->resources->connections) {
      if (connection) connection->wakeJob();
    }
  }
  return arguments.Env().Undefined();
}

// Usually this only lowers counts. But the job may be the last to hold a dropped region or a dead peer's
// mapping, and freeing those takes too long for the event loop.
Napi::Value close(const Arguments& arguments) {
  auto bound = unwrap<BoundJob>(arguments[0]);
  toHandle(arguments[0]).object.reset();
  const auto isLastHold = [](const auto& held) { return held.use_count() == 1; };
  if (std::ranges::any_of(bound->pins, isLastHold) ||
      (bound->resources && std::ranges::any_of(bound->resources->connections, isLastHold))) {
    Addon::of(arguments.Env()).workers.submit([bound = std::move(bound)] {});
  }
  return arguments.Env().Undefined();
}

}  // namespace

void exportCollectives(Napi::Object exports) {
  define(exports, "createHostJob", createHostJob);
  define(exports, "planHostJob", plan);
  define(exports, "armHostJob", arm);
  define(exports, "runHostJob", runJob);
  define(exports, "hostJobBegan", began);
  define(exports, "hostJobDoneBytes", doneBytes);
  define(exports, "cancelHostJob", cancel);
  define(exports, "closeHostJob", close);
}

}  // namespace hcomd::binding
