#include "binding/device.h"
#include "binding/exports.h"
#include "binding/operations.h"
#include "binding/tables.h"
#include "tables/shard_view.h"

namespace hcomd::binding {
namespace {

// Registers the arenas that the heap has reached, with `use`, and gives them as Arenas in
// src/base/addon/remote-access.ts.
template <typename Use>
Napi::Value registerMemory(const Arguments& arguments, Use use) {
  BoundDevice& bound = BoundDevice::get();
  const auto heap = unwrap<Runtime>(arguments[0])->host.heap;
  const auto landing = unwrap<Memory>(arguments[1]);
  return runOn(bound.submitter, arguments, [&bound, heap, landing, use]() -> Finish {
    const hccl::LocalMemory memory = {heap->arenas(), *landing, heap->keepPages()};
    use(bound, memory);
    return [registered = memory.arenas](Napi::Env env) {
      std::vector<uintptr_t> addresses(registered.size());
      std::ranges::transform(registered, addresses.begin(),
                             [](auto arena) { return Memory::of(arena).address; });
      auto arenas = Napi::Object::New(env);
      arenas.Set("addresses", toArray(env, addresses));
      arenas.Set("arenaBytes", toNumber(env, registered.front().size()));
      return arenas;
    };
  });
}

Napi::Value openHcom(const Arguments& arguments) {
  return registerMemory(arguments,
                        [table = toString(arguments[2]), rank = unwrap<Runtime>(arguments[0])->host.rank](
                            BoundDevice& bound, const hccl::LocalMemory& memory) {
                          bound.hcom.emplace(bound.device.library, table, rank, memory);
                        });
}

Napi::Value closeHcom(const Arguments& arguments) {
  return submit(arguments, [](BoundDevice& bound) { bound.hcom.reset(); });
}

Napi::Value openOneSided(const Arguments& arguments) {
  return registerMemory(arguments, [peer = toUnsigned(arguments[2]), pair = toCommunicatorSpec(arguments[3])](
                                       BoundDevice& bound, const hccl::LocalMemory& memory) {
    bound.oneSided.erase(peer);
    auto access = std::make_unique<hccl::OneSidedAccess>(bound.device.library, pair);
    access->offer(memory);
    bound.oneSided[peer] = std::move(access);
  });
}

Error closed() { return {code::kEngineError, "the path to the peer's memory has been closed"}; }

hccl::OneSidedAccess& oneSidedTo(BoundDevice& bound, Rank peer) {
  const auto found = bound.oneSided.find(peer);
  if (found == bound.oneSided.end()) throw closed();
  return *found->second;
}

Napi::Value exchangeDescriptors(const Arguments& arguments) {
  return submit(arguments,
                [peer = toUnsigned(arguments[0]), seconds = toUnsigned(arguments[1])](BoundDevice& bound) {
                  oneSidedTo(bound, peer).exchange(static_cast<int>(seconds));
                });
}

Napi::Value closeOneSided(const Arguments& arguments) {
  return submit(arguments,
                [peer = toUnsigned(arguments[0])](BoundDevice& bound) { bound.oneSided.erase(peer); });
}

hccl::Direction toDirection(Napi::Value value) {
  return toString(value) == "write" ? hccl::Direction::kWrite : hccl::Direction::kRead;
}

std::vector<hccl::RemoteItem> toItems(std::span<const double> rows) {
  std::vector<hccl::RemoteItem> items;
  for (size_t at = 0; at + 3 <= rows.size(); at += 3) {
    const auto column = [&](size_t index) { return static_cast<uint64_t>(rows[at + index]); };
    items.push_back({column(0), column(1), column(2)});
  }
  return items;
}

Napi::Value moveByHcom(const Arguments& arguments) {
  const auto fields = arguments[3].As<Napi::Object>();
  const hccl::RemoteArenas arenas = {toVector<uint64_t>(fields.Get("addresses")),
                                     toUnsigned(fields.Get("arenaBytes"))};
  return submit(arguments, [direction = toDirection(arguments[0]), peer = toUnsigned(arguments[1]),
                            rows = toElements<double>(arguments[2]), arenas](BoundDevice& bound) {
    if (!bound.hcom) throw closed();
    bound.hcom->move(direction, peer, arenas, toItems(rows));
  });
}

Napi::Value moveOneSided(const Arguments& arguments) {
  return submit(arguments, [direction = toDirection(arguments[0]), peer = toUnsigned(arguments[1]),
                            rows = toElements<double>(arguments[2]),
                            deadline = unwrap<Deadline>(arguments[3])](BoundDevice& bound) {
    oneSidedTo(bound, peer).move(bound.jobs, direction, toItems(rows), *deadline);
  });
}

Napi::Value addressOfBlock(const Arguments& arguments) {
  return toNumber(arguments.Env(), unwrap<Block>(arguments[0])->address());
}

// Keys that take this long to find are found off the event loop.
bool areFew(const Keys& keys) { return keys.count() <= 4096; }

Napi::Value findShards(const Arguments& arguments) {
  const auto table = unwrap<TableOnRank>(arguments[0]);
  const Keys keys = toKeys(table->shape, arguments[1]);
  return run(arguments, areFew(keys),
             [table, keys, shards = toElements<uint32_t>(arguments[2]).first(keys.count())] {
               for (size_t i = 0; i < shards.size(); i++) shards[i] = table->shape.shardOf(keys.wordAt(i));
               return finishWithNothing;
             });
}

// Fills in the rows' addresses, zero for an absent key. Gives the shard's sequence, or undefined if it is
// changing.
Napi::Value locateRows(const Arguments& arguments) {
  const auto table = unwrap<TableOnRank>(arguments[0]);
  const Keys keys = toKeys(table->shape, arguments[1]);
  const auto addresses = toElements<double>(arguments[2]);
  if (addresses.size() != keys.count()) throw Error(code::kInternal, "the addresses do not match the keys");
  return run(arguments, areFew(keys),
             [table, keys, addresses, number = toUnsigned(arguments[3])]() -> Finish {
               const LinkHost& host = table->runtime->host;
               const auto shard = ShardView::open(table->shape, number, host.heap->bytes());
               if (!shard) return finishWithNothing;
               forEachKey(
                   table->shape, keys, [&](uint64_t) { return &*shard; },
                   [&](size_t i, uint64_t word) {
                     const std::byte* row =
                         table->shape.shardOf(word) == number ? shard->find(keys, i, word) : nullptr;
                     addresses[i] = row == nullptr ? 0 : static_cast<double>(row - host.heap->bytes().data());
                   });
               if (!shard->unchanged()) return finishWithNothing;
               return [sequence = shard->sequence()](Napi::Env env) { return toNumber(env, sequence); };
             });
}

}  // namespace

void exportRemoteAccess(Napi::Object exports) {
  define(exports, "openHcom", openHcom);
  define(exports, "closeHcom", closeHcom);
  define(exports, "moveByHcom", moveByHcom);
  define(exports, "openOneSided", openOneSided);
  define(exports, "exchangeDescriptors", exchangeDescriptors);
  define(exports, "closeOneSided", closeOneSided);
  define(exports, "moveOneSided", moveOneSided);
  define(exports, "addressOfBlock", addressOfBlock);
  define(exports, "findShards", findShards);
  define(exports, "locateRows", locateRows);
}

}  // namespace hcomd::binding
