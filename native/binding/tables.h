#pragma once

#include "binding/runtime.h"
#include "binding/values.h"
#include "tables/batch.h"

namespace hcomd::binding {

// What the handle of a table holds.
struct TableOnRank {
  std::shared_ptr<Runtime> runtime;
  TableShape shape;
  // By shard: the rank whose copy is read.
  std::vector<Rank> primaries;
};

// From `{count, bytes}`.
Keys toKeys(const TableShape& shape, Napi::Value value);

// To `{keys: {count, bytes}, rows}`.
Napi::Object toJs(Napi::Env env, Batch batch);

}  // namespace hcomd::binding
