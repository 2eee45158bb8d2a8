// Hcom's remote access. On A2 and A3 it reports success and does nothing.
#include <algorithm>
#include <optional>

#include "communicators.h"

namespace standin {
namespace {

struct World {
  uint32_t perServer() const { return table.ranks / table.servers; }
  bool inPlane(uint32_t peer) const {
    return peer != self && peer < table.ranks && peer % perServer() == self % perServer();
  }

  RankTable table;
  uint32_t self;
  std::shared_ptr<void> network;
  std::shared_ptr<Registry> registered = std::make_shared<Registry>();
  std::map<uint32_t, std::unique_ptr<RemoteLink>> links;
  bool executing = false;
  // Runs the latest access, after joining the one before.
  std::thread executor;
};

std::optional<World>& world() { return immortal<std::optional<World>>(); }

World& requireWorld() {
  requireSubmitter();
  require(world().has_value(), Result::kParameter, "Hcom is not initialised");
  return *world();
}

Result access(const World& hcom, bool write, const std::vector<RemoteAccessItem>& items) {
  if (model() != Model::k910) return Result::kSuccess;
  while (Call::current().fault() == "stall") std::this_thread::sleep_for(5ms);
  uint64_t totalBytes = 0;
  try {
    for (const auto& [peer, remote, local, bytes] : items) {
      require(hcom.links.contains(peer), Result::kParameter, "the peer is not in this rank's plane");
      require(hcom.registered->holds(local, bytes), Result::kParameter, "the local range is not registered");
      hcom.links.at(peer)->access(write, remote, local, bytes);
      totalBytes += bytes;
    }
  } catch (const Refusal& refusal) {
    return static_cast<Result>(refusal.code);
  }
  trace(text("\"write\":", write ? "true" : "false", ",\"items\":", items.size(), ",\"bytes\":", totalBytes));
  return Result::kSuccess;
}

}  // namespace

Result HcomInitByFile(const char* path, const char* rank) {
  requireSubmitter();
  require(!world(), Result::kUnavailable, "Hcom is initialised twice");
  requireOwnDevice(RankTable(path), std::stoul(rank));
  world().emplace(World{RankTable(path), static_cast<uint32_t>(std::stoul(rank)), claimNetwork(true)});
  trace("");
  return Result::kSuccess;
}

Result HcomDestroy() {
  require(!requireWorld().executing, Result::kInternal, "Hcom is destroyed before its executor");
  world().reset();
  enter(defaultContext());
  trace("");
  return Result::kSuccess;
}

Result HcomRegRemoteAccessMem(const RegisteredRange* ranges, uint32_t count) {
  if (model() != Model::k910) return Result::kSuccess;
  require(ranges != nullptr, Result::kPointer, "the list is null");
  if (count == 0) return Result::kSuccess;
  World& hcom = requireWorld();
  std::string listed;
  for (const RegisteredRange& range : std::span(ranges, count)) {
    hcom.registered->add(range);
    listed += text(
        listed.empty() ? "" : ",", "{\"address\":", range.address, ",\"bytes\":", range.bytes,
        ",\"onDevice\":", isDevicePointer(reinterpret_cast<void*>(range.address)) ? "true" : "false", "}");
  }
  require(hcom.registered->size() <= kMaxRegisteredRanges, Result::kParameter,
          "more than 32 ranges are registered");
  require(hcom.table.servers > 1, Result::kParameter, "there is no link to create");

  hcom.links.clear();
  for (uint32_t peer = 0; peer < hcom.table.ranks; peer++) {
    if (!hcom.inPlane(peer)) continue;
    hcom.links[peer] =
        std::make_unique<RemoteLink>(hcom.table.name, hcom.self, peer, hcom.registered, connectTimeout());
  }
  trace(text("\"ranges\":[", listed, "]"));
  return Result::kSuccess;
}

Result HcomExecInitialize() {
  require(!requireWorld().executing, Result::kInternal, "the executor is initialised twice");
  requireWorld().executing = true;
  trace("");
  return Result::kSuccess;
}

Result HcomExecFinalize() {
  World& hcom = requireWorld();
  if (hcom.executor.joinable()) hcom.executor.join();
  hcom.executing = false;
  trace("");
  return Result::kSuccess;
}

Result enqueueRemoteAccess(const std::string& type, const std::vector<RemoteAccessItem>& items,
                           std::function<void(Result)> done) {
  World& hcom = requireWorld();
  require(hcom.executing, Result::kInternal, "the executor is not initialised");
  require(type == "HcomRemoteRead" || type == "HcomRemoteWrite", Result::kNotSupported,
          "there is no such access");
  require(!items.empty() && std::ranges::is_sorted(items, {}, &RemoteAccessItem::remoteRank),
          Result::kParameter, "the items are none, or not sorted by rank");
  hcom.executor = std::thread([&hcom, write = type == "HcomRemoteWrite", items, done = std::move(done),
                               call = Call::current(), before = std::move(hcom.executor)]() mutable {
    if (before.joinable()) before.join();
    Call::current() = call;
    done(access(hcom, write, items));
  });
  return Result::kSuccess;
}

}  // namespace standin
