#include "binding/calls.h"
#include "binding/exports.h"
#include "binding/tables.h"
#include "tables/snapshot.h"

namespace hcomd::binding {
namespace {

// Both calls can wait for the shard's lock, so neither takes a thread that short lookups need.
constexpr size_t kCostBytes = kShortBytes + 1;

Napi::Value createSnapshot(const Arguments& arguments) {
  return runSized(arguments, kCostBytes, [shard = unwrap<Shard>(arguments[0])] {
    return [snapshot = std::make_shared<Snapshot>(shard)](Napi::Env env) -> Napi::Value {
      auto made = Napi::Object::New(env);
      made.Set("handle", wrap(env, snapshot));
      made.Set("rowCount", toNumber(env, snapshot->rowCount()));
      made.Set("timed", snapshot->timed());
      return made;
    };
  });
}

Napi::Value keptBytes(const Arguments& arguments) {
  return toNumber(arguments.Env(), unwrap<Snapshot>(arguments[0])->keptBytes());
}

Napi::Value takeRows(const Arguments& arguments) {
  return runSized(arguments, kCostBytes,
                  [snapshot = unwrap<Snapshot>(arguments[0]), mostBytes = toUnsigned(arguments[1])] {
                    return [batch = snapshot->take(mostBytes)](Napi::Env env) mutable -> Napi::Value {
                      return toJs(env, std::move(batch));
                    };
                  });
}

}  // namespace

void exportSnapshots(Napi::Object exports) {
  define(exports, "createSnapshot", createSnapshot);
  define(exports, "snapshotKeptBytes", keptBytes);
  define(exports, "takeSnapshotRows", takeRows);
}

}  // namespace hcomd::binding
