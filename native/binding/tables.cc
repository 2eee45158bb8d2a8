#include "binding/tables.h"

#include "binding/calls.h"
#include "binding/exports.h"
#include "binding/operations.h"
#include "binding/spread.h"
#include "invariant.h"
#include "kernels/checksum.h"
#include "tables/gradients.h"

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

Napi::Array toJs(Napi::Env env, const BatchPlace& place) {
  return toArray(env, std::array{place.at, place.count, place.rowsBytes, place.keyBytes});
}

GoOn untilStopped(Napi::Value stop) {
  return [byte = toElements<uint8_t>(stop).data()] {
    return std::atomic_ref(*byte).load(std::memory_order_relaxed) == 0;
  };
}

std::optional<Pooling> toPooling(Napi::Value value) {
  if (value.IsUndefined()) return std::nullopt;
  const auto pooling = value.As<Napi::Object>();
  return Pooling{parseName<PoolingMode>(kPoolingModeNames, toString(pooling.Get("mode"))),
                 toElements<uint32_t>(pooling.Get("offsets")), toElements<float>(pooling.Get("weights"))};
}

namespace {

double numberOr0(Napi::Object object, const char* name) {
  const Napi::Value value = object.Get(name);
  return value.IsUndefined() ? 0 : value.As<Napi::Number>().DoubleValue();
}

Init toInit(Napi::Value value) {
  if (value.IsUndefined()) return {};
  const auto init = value.As<Napi::Object>();
  const auto field = [&](const char* name) { return numberOr0(init, name); };
  // Each type has only some of these.
  return {parseName<InitType>(kInitTypeNames, toString(init.Get("type"))),
          static_cast<float>(field("value") + field("low") + field("mean")),
          static_cast<float>(field("high") - field("low") + field("std")),
          static_cast<uint64_t>(field("seed"))};
}

Optimizer toOptimizer(Napi::Value value) {
  if (value.IsUndefined()) return {};
  const auto optimizer = value.As<Napi::Object>();
  const auto field = [&](const char* name) { return numberOr0(optimizer, name); };
  return {parseName<OptimizerType>(kOptimizerNames, toString(optimizer.Get("type"))),
          static_cast<float>(field("eps")), static_cast<float>(field("initialAccumulator")),
          static_cast<float>(1 - field("beta1")), static_cast<float>(1 - field("beta2"))};
}

Napi::Value createTable(const Arguments& arguments) {
  const auto runtime = unwrap<Runtime>(arguments[0]);
  const auto definition = arguments[2].As<Napi::Object>();
  TableShape shape{
      .id = std::stoull(toString(arguments[1]), nullptr, 16),
      .keyType = parseName<KeyType>(kKeyTypeNames, toString(definition.Get("keyType"))),
      .row = {parseName<Encoding>(kEncodingNames, toString(definition.Get("dtype"))),
              static_cast<uint32_t>(toUnsigned(definition.Get("dim")))},
      .rows = static_cast<uint64_t>(numberOr0(definition, "rows")),
      .shardCount = static_cast<ShardNumber>(toUnsigned(definition.Get("shardCount"))),
      .init = toInit(definition.Get("init")),
      .optimizer = toOptimizer(definition.Get("optimizer")),
  };
  if (!shape.row.quantized())
    shape.row.stateBytes = shape.optimizer.stateFloats(shape.row.dim) * sizeof(float);
  const auto table = std::make_shared<TableOnRank>(
      TableOnRank{runtime, shape, std::vector<std::atomic<Rank>>(shape.shardCount)});
  return wrap(arguments.Env(), table);
}

Napi::Value setPrimary(const Arguments& arguments) {
  unwrap<TableOnRank>(arguments[0])->primaries.at(toUnsigned(arguments[1])) = toUnsigned(arguments[2]);
  return arguments.Env().Undefined();
}

Napi::Value split(const Arguments& arguments) {
  const TableShape shape = unwrap<TableOnRank>(arguments[0])->shape;
  const Keys keys = toKeys(shape, arguments[1]);
  const auto rows = toBytes(arguments[2]);
  return runSized(
      arguments, keys.byteLength() * 8 + rows.size(), [=, columns = toVector<size_t>(arguments[3])] {
        return [batches = splitByShard(shape, keys, rows, columns)](Napi::Env env) mutable -> Napi::Value {
          return arrayOf(env, batches, [&](Batch& batch) { return toJs(env, std::move(batch)); });
        };
      });
}

// Gives the first row that would not read back finite.
Napi::Value encodeRows(const Arguments& arguments) {
  const RowLayout row = unwrap<TableOnRank>(arguments[0])->shape.row;
  const auto floats = toBytes(arguments[1]);
  const auto output = toBytes(arguments[2]);
  const size_t count = output.size() / row.valueBytes();
  invariant(floats.size() == count * row.dim * sizeof(float), "rows to encode do not match their buffer");
  return runSized(arguments, floats.size() * 8, [=]() -> Finish {
    std::vector<float> values(row.dim);
    for (size_t i = 0; i < count; i++) {
      std::memcpy(values.data(), &floats[i * row.dim * sizeof(float)], row.dim * sizeof(float));
      if (!encodeRow(row.encoding, row.dim, values.data(), &output[i * row.valueBytes()]))
        return [i](Napi::Env env) { return toNumber(env, i); };
    }
    return finishWithNothing;
  });
}

struct TableGradients {
  TableShape shape;
  std::vector<LookupGradient> lookups;
  std::span<std::byte> room;
};

TableGradients toTableGradients(Napi::Value value) {
  const auto fields = value.As<Napi::Object>();
  const TableShape shape = unwrap<TableOnRank>(fields.Get("table"))->shape;
  const auto toLookup = [&](Napi::Value each) {
    const auto lookup = each.As<Napi::Object>();
    return LookupGradient{toKeys(shape, lookup.Get("keys")), toPooling(lookup.Get("pooling")),
                          toBytes(lookup.Get("gradients")), toUnsigned(lookup.Get("stride")),
                          toBytes(lookup.Get("counted"))};
  };
  return {shape, fromEach(fields.Get("lookups"), toLookup), toBytes(fields.Get("room"))};
}

Napi::Value sumAllGradients(const Arguments& arguments) {
  auto tables = fromEach(arguments[0], toTableGradients);
  size_t costBytes = 0;
  for (const TableGradients& table : tables) {
    costBytes += 2 * table.room.size();
    for (const LookupGradient& lookup : table.lookups)
      costBytes += lookup.keys.count() * 256 + lookup.gradients.size() * table.shape.row.dim / lookup.stride;
  }
  const float scale = arguments[1].As<Napi::Number>().FloatValue();
  return runSized(arguments, costBytes, [=, tables = std::move(tables)] {
    auto sums = spreadOver(tables, costBytes, [=](const TableGradients& table) {
      return sumGradients(table.shape, table.lookups, scale, table.room);
    });
    return [sums = std::move(sums)](Napi::Env env) -> Napi::Value {
      return arrayOf(env, sums, [&](const SummedGradients& summed) {
        auto object = Napi::Object::New(env);
        object.Set("places",
                   arrayOf(env, summed.batches, [&](const auto& place) { return toJs(env, place); }));
        object.Set("largest", summed.largest);
        return object;
      });
    };
  });
}

Napi::Value quickChecksum(const Arguments& arguments) {
  const std::span<const std::byte> bytes = toBytes(arguments[0]);
  std::vector<uint32_t> sums((bytes.size() + kChecksumPieceBytes - 1) / kChecksumPieceBytes);
  sumPieces(bytes, sums.data());
  return toNumber(arguments.Env(), crc32c(std::as_bytes(std::span(sums))));
}

}  // namespace

void exportTables(Napi::Object exports) {
  define(exports, "createTable", createTable);
  define(exports, "setPrimary", setPrimary);
  define(exports, "splitByShard", split);
  define(exports, "encodeRows", encodeRows);
  define(exports, "sumGradients", sumAllGradients);
  define(exports, "quickChecksum", quickChecksum);
  exportLookups(exports);
  exportNearest(exports);
}

}  // namespace hcomd::binding
