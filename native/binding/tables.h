#pragma once

#include <optional>

#include "binding/runtime.h"
#include "binding/values.h"
#include "kernels/gather.h"
#include "tables/batch.h"

namespace hcomd::binding {

// What the handle of a table holds.
struct TableOnRank {
  std::shared_ptr<Runtime> runtime;
  TableShape shape;
  // By shard: the rank whose copy is read. It changes while tasks run.
  std::vector<std::atomic<Rank>> primaries;
};

// From `{count, bytes}`.
Keys toKeys(const TableShape& shape, Napi::Value value);

// To `{keys: {count, bytes}, rows}`.
Napi::Object toJs(Napi::Env env, Batch batch);

// To `[at, count, rowsBytes, keyBytes]`.
Napi::Array toJs(Napi::Env env, const BatchPlace& place);

// JavaScript sets the byte of `stop` to end the work.
GoOn untilStopped(Napi::Value stop);

template <typename Convert>
auto fromEach(Napi::Value value, const Convert& convert) {
  const auto array = value.As<Napi::Array>();
  const uint32_t length = array.Length();
  std::vector<decltype(convert(value))> items;
  items.reserve(length);
  for (uint32_t i = 0; i < length; i++) items.push_back(convert(array.Get(i)));
  return items;
}

template <typename Items, typename Convert>
Napi::Array arrayOf(Napi::Env env, Items& items, const Convert& convert) {
  auto array = Napi::Array::New(env, items.size());
  for (uint32_t i = 0; i < items.size(); i++) array.Set(i, convert(items[i]));
  return array;
}

std::optional<Pooling> toPooling(Napi::Value value);

// Parts of `exportTables`, each in the file of that name.
void exportLookups(Napi::Object exports);
void exportNearest(Napi::Object exports);

}  // namespace hcomd::binding
