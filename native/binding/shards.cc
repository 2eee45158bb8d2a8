#include "binding/calls.h"
#include "binding/exports.h"
#include "binding/tables.h"
#include "tables/write_group.h"

namespace hcomd::binding {
namespace {

// Runs inline only what is small and finds no task at the shard, so the event loop never waits for its lock.
// Tasks hold the only other references to it.
template <typename Work>
Napi::Value runOnShard(const Arguments& arguments, const std::shared_ptr<Shard>& shard, size_t costBytes,
                       Work work) {
  constexpr long kHandleAndCaller = 2;
  if (shard.use_count() > kHandleAndCaller) costBytes = std::max(costBytes, kNotInline);
  return runSized(arguments, costBytes, [shard, work = std::move(work)] { return work(*shard); });
}

size_t costOf(const Shard& shard, size_t keys) {
  return 2 * keys * std::max<size_t>(shard.shape().row.recordBytes(), 256);
}

Napi::Value createShard(const Arguments& arguments) {
  const auto table = unwrap<TableOnRank>(arguments[0]);
  const LinkHost& host = table->runtime->host;
  return runSized(arguments, kShortBytes + 1,
                  [heap = host.heap, number = toUnsigned(arguments[1]), shape = table->shape] {
                    return [shard = std::make_shared<Shard>(heap, shape, number)](Napi::Env env) {
                      return wrap(env, shard);
                    };
                  });
}

Napi::Value shardSize(const Arguments& arguments) {
  const auto shard = unwrap<Shard>(arguments[0]);
  auto size = Napi::Object::New(arguments.Env());
  size.Set("rowCount", toNumber(arguments.Env(), shard->rowCount()));
  size.Set("bytes", toNumber(arguments.Env(), shard->heapBytes()));
  size.Set("textBytes", toNumber(arguments.Env(), shard->textBytes()));
  size.Set("indexSlots", toNumber(arguments.Env(), shard->indexSlots()));
  return size;
}

Napi::Value reserveRows(const Arguments& arguments) {
  return runOnShard(arguments, unwrap<Shard>(arguments[0]), kShortBytes + 1,
                    [rows = toUnsigned(arguments[1]), slots = toUnsigned(arguments[2])](Shard& shard) {
                      shard.reserveAsBefore(rows, slots);
                      return finishWithNothing;
                    });
}

Napi::Value markRows(const Arguments& arguments) {
  return runOnShard(arguments, unwrap<Shard>(arguments[0]), kNotInline, [](Shard& shard) {
    return [count = shard.markRows()](Napi::Env env) -> Napi::Value { return toNumber(env, count); };
  });
}

Write toWrite(const TableShape& shape, Napi::Value value) {
  const auto write = value.As<Napi::Object>();
  return {parseName<WriteKind>(kWriteKindNames, toString(write.Get("kind"))),
          toKeys(shape, write.Get("keys")), toBytes(write.Get("rows"))};
}

Napi::Value prepare(const Arguments& arguments) {
  const auto shard = unwrap<Shard>(arguments[0]);
  const auto array = arguments[1].As<Napi::Array>();
  std::vector<Write> writes;
  size_t keys = 0;
  for (uint32_t i = 0; i < array.Length(); i++)
    keys += writes.emplace_back(toWrite(shard->shape(), array.Get(i))).keys.count();
  const size_t costBytes = std::max(costOf(*shard, keys), shard->hasRoomForRows(keys) ? 0 : kNotInline);
  return runOnShard(arguments, shard, costBytes, [writes = std::move(writes)](Shard& shard) {
    return [results = prepareWrites(shard, writes)](Napi::Env env) mutable -> Napi::Value {
      auto array = Napi::Array::New(env, results.size());
      for (uint32_t i = 0; i < results.size(); i++) {
        auto object = Napi::Object::New(env);
        if (!results[i].sums.empty()) object.Set("sums", toBuffer(env, std::move(results[i].sums)));
        object.Set("affected", toNumber(env, results[i].affected));
        array.Set(i, object);
      }
      return array;
    };
  });
}

Napi::Value apply(const Arguments& arguments) {
  const auto shard = unwrap<Shard>(arguments[0]);
  const Write write = toWrite(shard->shape(), arguments[1]);
  return runOnShard(arguments, shard, costOf(*shard, write.keys.count()), [write](Shard& shard) {
    if (write.kind == WriteKind::kDelete) {
      shard.erase(write.keys);
    } else {
      shard.set(write.keys, write.rows);
    }
    return finishWithNothing;
  });
}

Napi::Value answer(const Arguments& arguments) {
  const auto shard = unwrap<Shard>(arguments[0]);
  const Keys keys = toKeys(shard->shape(), arguments[1]);
  return runOnShard(arguments, shard, costOf(*shard, keys.count()),
                    [keys, output = toBytes(arguments[2])](Shard& shard) {
                      shard.requireOwned(keys);
                      shard.answer(keys, output);
                      return finishWithNothing;
                    });
}

Napi::Value scan(const Arguments& arguments) {
  const uint64_t position = toUnsigned(arguments[1]);
  const size_t mostRows = toUnsigned(arguments[2]);
  const size_t mostBytes = toUnsigned(arguments[3]);
  const bool onlyMarked = arguments[4].ToBoolean();
  return runOnShard(arguments, unwrap<Shard>(arguments[0]), std::max(mostBytes, kNotInline),
                    [=](Shard& shard) {
                      return [page = shard.scan(position, mostRows, mostBytes, onlyMarked)](
                                 Napi::Env env) mutable -> Napi::Value {
                        auto object = toJs(env, std::move(page.batch));
                        if (page.next) object.Set("next", toNumber(env, *page.next));
                        return object;
                      };
                    });
}

}  // namespace

void exportShards(Napi::Object exports) {
  define(exports, "createShard", createShard);
  define(exports, "shardSize", shardSize);
  define(exports, "reserveRows", reserveRows);
  define(exports, "prepareWrites", prepare);
  define(exports, "applyWrite", apply);
  define(exports, "answerLookup", answer);
  define(exports, "markRows", markRows);
  define(exports, "scanShard", scan);
}

}  // namespace hcomd::binding
