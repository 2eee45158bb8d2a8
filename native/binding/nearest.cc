#include "tables/nearest.h"

#include "binding/calls.h"
#include "binding/tables.h"
#include "tables/neighbours.h"

namespace hcomd::binding {
namespace {

Finish finishWith(Batch batch) {
  return [batch = std::move(batch)](Napi::Env env) mutable { return toJs(env, std::move(batch)); };
}

Napi::Value search(const Arguments& arguments) {
  const auto shard = unwrap<Shard>(arguments[0]);
  const auto queries = toElements<float>(arguments[1]);
  // A product with a row that is in the cache costs about a tenth of fetching it.
  const size_t dim = std::max<size_t>(shard->shape().row.dim, 16);
  const size_t passes = 2 + queries.size() / shard->shape().row.dim / 8;
  return runSized(arguments, std::max(kNotInline, shard->rowCount() * dim * sizeof(float) * passes),
                  [shard, queries, k = toUnsigned(arguments[2]),
                   metric = parseName<Metric>(kMetricNames, toString(arguments[3])),
                   wanted = untilStopped(arguments[4])] {
                    return finishWith(findNearest(*shard, queries, k, metric, wanted));
                  });
}

Napi::Value merge(const Arguments& arguments) {
  const TableShape shape = unwrap<TableOnRank>(arguments[0])->shape;
  size_t costBytes = 0;
  auto answers = fromEach(arguments[1], [&](Napi::Value value) {
    const auto batch = value.As<Napi::Object>();
    const Keys keys = toKeys(shape, batch.Get("keys"));
    costBytes += keys.count() * 2048;
    return std::pair(keys, toBytes(batch.Get("rows")));
  });
  const size_t queryCount = toUnsigned(arguments[2]);
  const auto own = arguments[4].IsUndefined() ? std::nullopt : std::optional(toKeys(shape, arguments[4]));
  return runSized(arguments, costBytes, [=, answers = std::move(answers), k = toUnsigned(arguments[3])] {
    Neighbours neighbours(shape.keyType, queryCount, k);
    for (const auto& [keys, rows] : answers) {
      for (size_t i = 0; i < keys.count(); i++) {
        const bool isThere = (i + 1) * sizeof(Neighbours::Row) <= rows.size();
        const auto row = isThere ? loadAt<Neighbours::Row>(rows.data(), i) : Neighbours::Row{UINT32_MAX, 0};
        if (row.query >= queryCount)
          throw Error(code::kInternal, "an owner's neighbours do not fit the queries");
        if (!own || own->bytesAt(row.query) != keys.bytesAt(i))
          neighbours.offer(row.query, row.score, keys.bytesAt(i));
      }
    }
    return finishWith(neighbours.finish());
  });
}

}  // namespace

void exportNearest(Napi::Object exports) {
  define(exports, "findNearest", search);
  define(exports, "mergeNeighbours", merge);
}

}  // namespace hcomd::binding
