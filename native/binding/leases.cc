#include "binding/calls.h"
#include "binding/exports.h"
#include "binding/tables.h"
#include "tables/shard.h"

namespace hcomd::binding {
namespace {

Leases& leasesOf(Napi::Value runtime) { return *unwrap<Runtime>(runtime)->leases; }

Napi::Value startLeases(const Arguments& arguments) {
  const auto runtime = unwrap<Runtime>(arguments[0]);
  runtime->leases =
      std::make_unique<Leases>(runtime->host.worldSize, std::chrono::milliseconds(toUnsigned(arguments[1])),
                               std::chrono::milliseconds(toUnsigned(arguments[2])));
  return arguments.Env().Undefined();
}

// Fills in the five numbers of `View` in src/base/addon/leases.ts.
Napi::Value viewLeases(const Arguments& arguments) {
  const Leases::View view = leasesOf(arguments[0]).viewOf(toUnsigned(arguments[1]));
  const auto msLeft = [now = bootTime()](BootTime end) { return static_cast<double>(end - now) / 1000; };
  const std::array numbers{static_cast<double>(view.era), msLeft(view.grantedUntil), msLeft(view.formerUntil),
                           static_cast<double>(view.heldEra), msLeft(view.heldUntil)};
  std::ranges::copy(numbers, toElements<double>(arguments[2]).first(numbers.size()).begin());
  return arguments.Env().Undefined();
}

Napi::Value revokeLease(const Arguments& arguments) {
  leasesOf(arguments[0]).revoke(toUnsigned(arguments[1]), toUnsigned(arguments[2]));
  return arguments.Env().Undefined();
}

Napi::Value serveUnder(const Arguments& arguments) {
  Leases& leases = leasesOf(arguments[0]);
  std::atomic<BootTime>& until = unwrap<Shard>(arguments[1])->servedUntil();
  const auto toHeld = [](Napi::Value value) {
    const auto held = value.As<Napi::Object>();
    return Leases::Held{static_cast<Rank>(toUnsigned(held.Get("rank"))), toUnsigned(held.Get("era"))};
  };
  if (arguments[2].IsUndefined()) {
    leases.drop(until);
  } else {
    leases.guard(until, fromEach(arguments[2], toHeld));
  }
  return arguments.Env().Undefined();
}

Napi::Value isServed(const Arguments& arguments) {
  return Napi::Boolean::New(arguments.Env(), unwrap<Shard>(arguments[0])->servedUntil() > bootTime());
}

}  // namespace

void exportLeases(Napi::Object exports) {
  define(exports, "startLeases", startLeases);
  define(exports, "viewLeases", viewLeases);
  define(exports, "revokeLease", revokeLease);
  define(exports, "serveUnder", serveUnder);
  define(exports, "isServed", isServed);
}

}  // namespace hcomd::binding
