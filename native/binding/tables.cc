#include "binding/tables.h"

#include "binding/calls.h"
#include "binding/exports.h"
#include "binding/operations.h"
#include "invariant.h"
#include "tables/bag_shares.h"

namespace hcomd::binding {

Keys toKeys(const TableShape& shape, Napi::Value value) {
  const auto keys = value.As<Napi::Object>();
  return {shape, toUnsigned(keys.Get("count")), toBytes(keys.Get("bytes"))};
}

Napi::Object toJs(Napi::Env env, Batch batch) {
  auto keys = Napi::Object::New(env);
  keys.Set("count", toNumber(env, batch.count));
  keys.Set("bytes", toBuffer(env, std::move(batch.keys)));
  auto object = Napi::Object::New(env);
  object.Set("keys", keys);
  object.Set("rows", toBuffer(env, std::move(batch.rows)));
  return object;
}

namespace {

Napi::Value createTable(const Arguments& arguments) {
  const auto runtime = unwrap<Runtime>(arguments[0]);
  const auto definition = arguments[2].As<Napi::Object>();
  const TableShape shape{
      .id = std::stoull(toString(arguments[1]), nullptr, 16),
      .keyType = parseName<KeyType>(kKeyTypeNames, toString(definition.Get("keyType"))),
      .row = {parseName<Encoding>(kEncodingNames, toString(definition.Get("dtype"))),
              static_cast<uint32_t>(toUnsigned(definition.Get("dim")))},
      .rows = definition.Get("rows").IsUndefined() ? 0 : toUnsigned(definition.Get("rows")),
      .shardCount = static_cast<ShardNumber>(toUnsigned(definition.Get("shardCount"))),
  };
  auto primaries = toVector<Rank>(arguments[3]);
  invariant(primaries.size() == shape.shardCount, "a table's placement does not match its shards");
  return wrap(arguments.Env(),
              std::make_shared<TableOnRank>(TableOnRank{runtime, shape, std::move(primaries)}));
}

Napi::Value split(const Arguments& arguments) {
  const TableShape shape = unwrap<TableOnRank>(arguments[0])->shape;
  const Keys keys = toKeys(shape, arguments[1]);
  const auto rows = toBytes(arguments[2]);
  return runSized(arguments, keys.byteLength() * 8 + rows.size(), [=] {
    return [batches = splitByShard(shape, keys, rows)](Napi::Env env) mutable -> Napi::Value {
      auto array = Napi::Array::New(env, batches.size());
      for (uint32_t shard = 0; shard < batches.size(); shard++)
        array.Set(shard, toJs(env, std::move(batches[shard])));
      return array;
    };
  });
}

std::optional<Pooling> toPooling(Napi::Value value) {
  if (value.IsUndefined()) return std::nullopt;
  const auto pooling = value.As<Napi::Object>();
  return Pooling{parseName<PoolingMode>(kPoolingModeNames, toString(pooling.Get("mode"))),
                 toElements<uint32_t>(pooling.Get("offsets")), toElements<float>(pooling.Get("weights"))};
}

Napi::Value splitIntoBagShares(const Arguments& arguments) {
  const TableShape shape = unwrap<TableOnRank>(arguments[0])->shape;
  const Keys keys = toKeys(shape, arguments[1]);
  const Pooling pooling = toPooling(arguments[2]).value();
  return runSized(arguments, keys.byteLength() * 16 + pooling.offsets.size_bytes(), [=] {
    return [shares = splitBags(shape, keys, pooling)](Napi::Env env) mutable -> Napi::Value {
      auto array = Napi::Array::New(env, shares.size());
      for (uint32_t shard = 0; shard < shares.size(); shard++) {
        auto object = toJs(env, std::move(shares[shard].batch));
        object.Set("offsets", toBuffer(env, std::move(shares[shard].offsets)));
        object.Set("weights", toBuffer(env, std::move(shares[shard].weights)));
        array.Set(shard, object);
      }
      return array;
    };
  });
}

// (table, keys, pooling, answers, output, found, stop). JavaScript sets the byte of `stop` to end the work.
Lookup toLookup(const TableShape& shape, const Arguments& arguments) {
  Lookup lookup{shape, toKeys(shape, arguments[1]), toPooling(arguments[2]),
                {},    toBytes(arguments[4]),       toBytes(arguments[5])};
  lookup.answers.resize(shape.shardCount);
  for (ShardNumber shard = 0; arguments[3].IsArray() && shard < shape.shardCount; shard++) {
    lookup.answers[shard] = toBytes(arguments[3].As<Napi::Array>().Get(shard));
  }
  if (const auto stop = toElements<uint8_t>(arguments[6]); !stop.empty())
    lookup.wanted = [stop] { return std::atomic_ref(stop[0]).load(std::memory_order_relaxed) == 0; };
  return lookup;
}

// As `toLookup`, and then the first shard and the end.
Napi::Value mergeBagShares(const Arguments& arguments) {
  Lookup lookup = toLookup(unwrap<TableOnRank>(arguments[0])->shape, arguments);
  const ShardNumber first = toUnsigned(arguments[7]);
  const ShardNumber end = std::min<ShardNumber>(toUnsigned(arguments[8]), lookup.shape.shardCount);
  const size_t costBytes = lookup.keys.byteLength() * 16 + lookup.output.size() * (end - first);
  return runSized(arguments, costBytes, [lookup = std::move(lookup), first, end] {
    return [missing = mergeBags(lookup, first, end)](Napi::Env env) -> Napi::Value {
      return missing ? toNumber(env, *missing) : env.Undefined();
    };
  });
}

Napi::Value lookUp(const Arguments& arguments) {
  const auto table = unwrap<TableOnRank>(arguments[0]);
  const Runtime& runtime = *table->runtime;
  Lookup lookup = toLookup(table->shape, arguments);
  // Even the shortest row costs a cache line.
  const size_t costBytes =
      lookup.keys.count() * std::max<size_t>(table->shape.row.valueBytes(), 256) + lookup.output.size() / 2;
  return runSized(arguments, costBytes,
                  [lookup = std::move(lookup), table, self = runtime.host.rank, heap = runtime.host.heap,
                   connections = runtime.connections] {
                    LookupResult result =
                        runLookup(lookup, [&](ShardNumber shard) -> std::span<const std::byte> {
                          const Rank primary = table->primaries[shard];
                          if (primary == self) return heap->bytes();
                          const auto& connection = (*connections)[primary];
                          return connection ? connection->grantedHeap() : std::span<const std::byte>();
                        });
                    return [result = std::move(result)](Napi::Env env) -> Napi::Value {
                      if (!result.ask.empty()) return toArray(env, result.ask);
                      return result.firstMissing ? toNumber(env, *result.firstMissing) : env.Undefined();
                    };
                  });
}

}  // namespace

void exportTables(Napi::Object exports) {
  define(exports, "createTable", createTable);
  define(exports, "splitByShard", split);
  define(exports, "splitBags", splitIntoBagShares);
  define(exports, "mergeBags", mergeBagShares);
  define(exports, "lookUp", lookUp);
}

}  // namespace hcomd::binding
