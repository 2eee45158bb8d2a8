#include "binding/calls.h"
#include "binding/exports.h"
#include "binding/tables.h"
#include "tables/pages.h"
#include "tables/write_group.h"

namespace hcomd::binding {
namespace {

// What a call has to do at each of its shards.
template <typename Item>
struct AtShard {
  std::shared_ptr<Shard> shard;
  std::vector<Item> items;
};

// From `[{shard, items}]`.
template <typename Convert>
auto toWorkAtShards(Napi::Value value, const Convert& convert) {
  return fromEach(value, [&](Napi::Value each) {
    const auto fields = each.As<Napi::Object>();
    auto shard = unwrap<Shard>(fields.Get("shard"));
    auto items = fromEach(fields.Get("items"),
                          [&](Napi::Value item) { return convert(shard->shape(), item.As<Napi::Object>()); });
    return AtShard<typename decltype(items)::value_type>{std::move(shard), std::move(items)};
  });
}

template <typename Item>
size_t keyCountOf(const AtShard<Item>& work) {
  size_t keys = 0;
  for (const Item& item : work.items) keys += item.keys.count();
  return keys;
}

// Work runs inline only if it is small and finds no task at its shards, so the event loop never waits for a
// lock. Tasks hold the only other references to a shard.
template <typename Item>
size_t costOf(const std::vector<AtShard<Item>>& works) {
  constexpr long kHandleAndCaller = 2;
  size_t costBytes = 0;
  bool inUse = false;
  for (const AtShard<Item>& work : works) {
    costBytes += 2 * keyCountOf(work) * std::max<size_t>(work.shard->shape().row.recordBytes(false), 256);
    inUse = inUse || work.shard.use_count() > kHandleAndCaller;
  }
  return std::max(costBytes, inUse ? kNotInline : 0);
}

// For work that is never inline, on the shard of the first argument.
template <typename Work>
Napi::Value runOnShard(const Arguments& arguments, size_t costBytes, Work work) {
  return runSized(arguments, std::max(costBytes, kNotInline),
                  [shard = unwrap<Shard>(arguments[0]), work = std::move(work)] { return work(*shard); });
}

template <void (Shard::*kMethod)()>
Napi::Value runLongMethod(const Arguments& arguments) {
  return runOnShard(arguments, kShortBytes + 1, [](Shard& shard) {
    (shard.*kMethod)();
    return finishWithNothing;
  });
}

Finish finishWithNumber(double number) {
  return [number](Napi::Env env) { return Napi::Number::New(env, number); };
}

Napi::Value createShard(const Arguments& arguments) {
  const auto table = unwrap<TableOnRank>(arguments[0]);
  const BootTime servedUntil = table->runtime->leases ? 0 : kForever;
  return runSized(arguments, kShortBytes + 1,
                  [heap = table->runtime->host.heap, number = toUnsigned(arguments[1]), shape = table->shape,
                   blank = arguments[2].ToBoolean().Value(), servedUntil] {
                    return [shard = std::make_shared<Shard>(heap, shape, number, blank, servedUntil)](
                               Napi::Env env) { return wrap(env, shard); };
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
  return runOnShard(arguments, kShortBytes + 1,
                    [rows = toUnsigned(arguments[1]), slots = toUnsigned(arguments[2])](Shard& shard) {
                      shard.reserveAsBefore(rows, slots);
                      return finishWithNothing;
                    });
}

Napi::Value markRows(const Arguments& arguments) {
  return runOnShard(arguments, kShortBytes + 1,
                    [](Shard& shard) { return finishWithNumber(static_cast<double>(shard.markRows())); });
}

Napi::Value compact(const Arguments& arguments) {
  return runOn(Addon::of(arguments.Env()).segmentWorkers, arguments, [shard = unwrap<Shard>(arguments[0])] {
    if (shard->isSparse()) shard->compact();
    return finishWithNothing;
  });
}

Write toWrite(const TableShape& shape, Napi::Object write) {
  const auto kind = parseName<WriteKind>(kWriteKindNames, toString(write.Get("kind")));
  Write converted{kind, toKeys(shape, write.Get("keys")), toBytes(write.Get("rows")),
                  toBytes(write.Get("room"))};
  if (kind == WriteKind::kGradient) {
    converted.stepSize = write.Get("stepSize").As<Napi::Number>().FloatValue();
    converted.onlyPresent = write.Get("onlyPresent").ToBoolean();
  }
  return converted;
}

// Gives for each shard and write `[affected, count, rowsBytes, keyBytes]`.
Napi::Value prepare(const Arguments& arguments) {
  auto works = toWorkAtShards(arguments[0], toWrite);
  size_t costBytes = costOf(works);
  for (const auto& work : works) {
    if (!work.shard->hasRoomForRows(keyCountOf(work))) costBytes = std::max(costBytes, kNotInline);
  }
  return runSized(arguments, costBytes, [works = std::move(works)] {
    std::vector<std::vector<PreparedWrite>> results;
    results.reserve(works.size());
    for (const auto& [shard, writes] : works) results.push_back(prepareWrites(*shard, writes));
    return [results = std::move(results)](Napi::Env env) -> Napi::Value {
      return arrayOf(env, results, [&](const std::vector<PreparedWrite>& writes) {
        return arrayOf(env, writes, [&](const PreparedWrite& write) {
          const BatchPlace& change = write.change;
          return toArray(env, std::array{write.affected, change.count, change.rowsBytes, change.keyBytes});
        });
      });
    };
  });
}

Napi::Value apply(const Arguments& arguments) {
  auto works = toWorkAtShards(arguments[0], toWrite);
  const size_t costBytes = costOf(works);
  return runSized(arguments, costBytes, [works = std::move(works)] {
    for (const auto& [shard, changes] : works) {
      for (const Write& change : changes) {
        if (change.kind == WriteKind::kDelete) shard->erase(change.keys);
        if (change.kind != WriteKind::kDelete) shard->set(change.keys, change.rows);
      }
    }
    return finishWithNothing;
  });
}

struct Question {
  Keys keys;
  std::span<std::byte> answer;
};

Napi::Value answer(const Arguments& arguments) {
  auto works = toWorkAtShards(arguments[0], [](const TableShape& shape, Napi::Object question) {
    return Question{toKeys(shape, question.Get("keys")), toBytes(question.Get("answer"))};
  });
  const size_t costBytes = costOf(works);
  return runSized(arguments, costBytes, [works = std::move(works)] {
    for (const auto& [shard, questions] : works) {
      for (const Question& question : questions) {
        shard->requireOwned(question.keys);
        shard->answer(question.keys, question.answer);
      }
    }
    return finishWithNothing;
  });
}

Napi::Object pageToJs(Napi::Env env, Page page) {
  auto object = toJs(env, std::move(page.batch));
  if (page.next) object.Set("next", toNumber(env, *page.next));
  return object;
}

// A walk can wait for a compaction, so none takes a thread that short lookups need.
constexpr size_t kWalkBytes = kShortBytes + 1;

Napi::Value scan(const Arguments& arguments) {
  const PageRequest request{toUnsigned(arguments[1]), toUnsigned(arguments[2]), toUnsigned(arguments[3]),
                            parseName<PageRows>(kPageRowsNames, toString(arguments[4])),
                            arguments[5].ToBoolean()};
  return runOnShard(arguments, kWalkBytes, [=](Shard& shard) {
    return [page = readPage(shard, request)](Napi::Env env) mutable -> Napi::Value {
      return pageToJs(env, std::move(page));
    };
  });
}

Napi::Value oldKeys(const Arguments& arguments) {
  return runOnShard(
      arguments, kWalkBytes,
      [cursor = toUnsigned(arguments[1]), latest = arguments[2].As<Napi::Number>().Int64Value(),
       mostRows = toUnsigned(arguments[3])](Shard& shard) {
        return [old = findOldKeys(shard, cursor, latest, mostRows)](Napi::Env env) mutable -> Napi::Value {
          auto object = pageToJs(env, {std::move(old.batch), old.next});
          object.Set("earliestKept", static_cast<double>(old.earliestKept));
          return object;
        };
      });
}

Napi::Value oldestTime(const Arguments& arguments) {
  return runOnShard(arguments, kWalkBytes, [count = toUnsigned(arguments[1])](Shard& shard) {
    return finishWithNumber(static_cast<double>(timeOfOldest(shard, count)));
  });
}

}  // namespace

void exportShards(Napi::Object exports) {
  define(exports, "createShard", createShard);
  define(exports, "shardSize", shardSize);
  define(exports, "reserveRows", reserveRows);
  define(exports, "fillInitialRows", runLongMethod<&Shard::fillInitialRows>);
  define(exports, "keepTimes", runLongMethod<&Shard::keepTimes>);
  define(exports, "compactShard", compact);
  define(exports, "prepareWrites", prepare);
  define(exports, "applyChanges", apply);
  define(exports, "answerLookups", answer);
  define(exports, "markRows", markRows);
  define(exports, "scanShard", scan);
  define(exports, "findOldKeys", oldKeys);
  define(exports, "timeOfOldest", oldestTime);
}

}  // namespace hcomd::binding
