// Each call takes the reads of all its tables, as src/base/addon/lookups.ts packs them.
#include "binding/calls.h"
#include "binding/spread.h"
#include "binding/tables.h"
#include "tables/bag_shares.h"

namespace hcomd::binding {
namespace {

struct TableLookup {
  std::shared_ptr<TableOnRank> table;
  Lookup lookup;
};

// An array, as a named field costs several times as much to read.
enum Field : uint8_t { kTable, kKeys, kPooling, kAnswers, kRows, kFoundBytes, kStride, kMissing };

std::vector<TableLookup> toLookups(const Arguments& arguments) {
  return fromEach(arguments[0], [wanted = untilStopped(arguments[1])](Napi::Value value) {
    const auto field = [fields = value.As<Napi::Array>()](uint32_t at) { return fields.Get(at); };
    auto table = unwrap<TableOnRank>(field(kTable));
    const Napi::Value answers = field(kAnswers);
    Lookup lookup{table->shape,
                  toKeys(table->shape, field(kKeys)),
                  toPooling(field(kPooling)),
                  answers.IsUndefined() ? decltype(Lookup::answers)()
                                        : fromEach(answers,
                                                   [](Napi::Value answer) {
                                                     return std::span<const std::byte>(toBytes(answer));
                                                   }),
                  toBytes(field(kRows)),
                  toBytes(field(kFoundBytes)),
                  toUnsigned(field(kStride)),
                  static_cast<Missing>(toUnsigned(field(kMissing))),
                  wanted};
    lookup.answers.resize(table->shape.shardCount);
    return TableLookup{std::move(table), std::move(lookup)};
  });
}

size_t outputBytesOf(const Lookup& lookup) {
  return lookup.stride == 0 ? lookup.output.size()
                            : lookup.output.size() / lookup.stride * lookup.shape.row.dim;
}

// Runs `work` on each lookup, and gives what `convert` makes of each result.
template <typename Cost, typename Work, typename Convert>
Napi::Value runEach(const Arguments& arguments, const Cost& costOf, Work work, Convert convert) {
  std::vector<TableLookup> lookups = toLookups(arguments);
  size_t costBytes = 0;
  for (const TableLookup& each : lookups) costBytes += costOf(each.lookup);
  return runSized(arguments, costBytes, [=, lookups = std::move(lookups), work = std::move(work)] {
    return [results = spreadOver(lookups, costBytes, work), convert](Napi::Env env) mutable -> Napi::Value {
      return arrayOf(env, results, [&](auto& result) { return convert(env, result); });
    };
  });
}

Napi::Value positionOrUndefined(Napi::Env env, std::optional<size_t> position) {
  return position ? toNumber(env, *position) : env.Undefined();
}

Napi::Value splitReads(const Arguments& arguments) {
  const auto costOf = [](const Lookup& lookup) {
    return lookup.keys.byteLength() * 16 + (lookup.pooling ? lookup.pooling->offsets.size_bytes() : 0);
  };
  const auto split = [](const TableLookup& each) {
    const Lookup& lookup = each.lookup;
    if (lookup.pooling) return splitBags(lookup.shape, lookup.keys, *lookup.pooling);
    std::vector<BagShare> shares;
    for (Batch& batch : splitByShard(lookup.shape, lookup.keys)) shares.push_back({std::move(batch), {}});
    return shares;
  };
  return runEach(arguments, costOf, split, [](Napi::Env env, std::vector<BagShare>& shares) {
    return arrayOf(env, shares, [&](BagShare& share) {
      auto object = toJs(env, std::move(share.batch));
      if (!share.offsets.empty()) object.Set("offsets", toBuffer(env, std::move(share.offsets)));
      if (!share.weights.empty()) object.Set("weights", toBuffer(env, std::move(share.weights)));
      return object;
    });
  });
}

Napi::Value mergeBagShares(const Arguments& arguments) {
  const ShardNumber first = toUnsigned(arguments[2]);
  const ShardNumber end = toUnsigned(arguments[3]);
  const auto costOf = [&](const Lookup& lookup) {
    return lookup.keys.byteLength() * 16 + outputBytesOf(lookup) * (end - first);
  };
  const auto merge = [=](const TableLookup& each) {
    return mergeBags(each.lookup, first, std::min(end, each.lookup.shape.shardCount));
  };
  return runEach(arguments, costOf, merge, positionOrUndefined);
}

Napi::Value lookUp(const Arguments& arguments) {
  const Napi::Value first = arguments[0].As<Napi::Array>().Get(0U).As<Napi::Array>().Get(uint32_t{kTable});
  const Runtime& runtime = *unwrap<TableOnRank>(first)->runtime;
  const auto costOf = [](const Lookup& lookup) {
    // Even the shortest row costs a cache line, and an initial one is some 16 times dearer than a copy.
    const size_t floatBytes = lookup.shape.row.dim * sizeof(float);
    const size_t rowBytes = lookup.missing == Missing::kInit ? 16 * floatBytes : floatBytes;
    return lookup.keys.count() * std::max<size_t>(rowBytes, 256) + outputBytesOf(lookup) / 2;
  };
  auto read = [self = runtime.host.rank, heap = runtime.host.heap,
               connections = runtime.connections](const TableLookup& each) {
    const auto heapOf = [&](ShardNumber shard) -> std::span<const std::byte> {
      const Rank primary = each.table->primaries[shard];
      if (primary == self) return heap->bytes();
      const auto& connection = (*connections)[primary];
      return connection ? connection->grantedHeap() : std::span<const std::byte>();
    };
    return runLookup(each.lookup, std::cref(heapOf));
  };
  return runEach(arguments, costOf, std::move(read), [](Napi::Env env, const LookupResult& result) {
    return result.ask.empty() ? positionOrUndefined(env, result.firstMissing) : toArray(env, result.ask);
  });
}

}  // namespace

void exportLookups(Napi::Object exports) {
  define(exports, "splitReads", splitReads);
  define(exports, "mergeBags", mergeBagShares);
  define(exports, "lookUp", lookUp);
}

}  // namespace hcomd::binding
