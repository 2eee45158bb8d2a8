#include "communicators.h"

#include <cstring>
#include <random>

namespace standin {
namespace {

struct Live {
  std::mutex mutex;
  std::map<Comm, std::shared_ptr<Communicator>> communicators;
  std::map<int, std::thread::id> submitters;
};

Live& live() { return immortal<Live>(); }

std::string checkConfig(const CommConfig& config) {
  const auto unsetOr = [](uint32_t value, bool valid) { return value == CommConfig::kUnset || valid; };
  require(config.magic == CommConfig::kMagic, Result::kParameter, "the configuration has no magic word");
  require(config.bufferMiB >= 1 && unsetOr(config.deterministic, config.deterministic <= 1) &&
              unsetOr(config.trafficClass, config.trafficClass <= 255 && config.trafficClass % 4 == 0) &&
              unsetOr(config.serviceLevel, config.serviceLevel <= 7),
          Result::kParameter, "an option is out of range");
  std::string fields = text("\"algorithm\":\"", model() == Model::kCann9 ? config.algorithm : "", "\"");
  for (const auto& [name, value] : {std::pair{"bufferMiB", config.bufferMiB},
                                    {"deterministic", config.deterministic},
                                    {"trafficClass", config.trafficClass},
                                    {"serviceLevel", config.serviceLevel}}) {
    if (value != CommConfig::kUnset) fields += text(",\"", name, "\":", value);
  }
  return fields;
}

Result create(const std::string& meeting, uint32_t size, uint32_t self, const CommConfig& config,
              bool fromRankTable, Comm* comm) {
  requireSubmitter();
  require(self < size, Result::kParameter, "the rank is not below the size");
  const std::string options = checkConfig(config);
  const int device = requireContext();
  {
    const std::lock_guard lock(live().mutex);
    for (const auto& [handle, other] : live().communicators) {
      if (other->device != device) continue;
      require(other->name != config.name, Result::kParameter, "two communicators have the same name");
      require(!fromRankTable || !other->fromRankTable, Result::kUnavailable,
              "a second communicator is made from the rank table");
    }
  }
  std::vector<uint32_t> peers;
  for (uint32_t rank = 0; rank < size; rank++) {
    if (rank != self) peers.push_back(rank);
  }
  // Members whose name or options differ never meet.
  const std::string agreed = text(meeting, config.name, options);
  const std::shared_ptr<Communicator> made(
      new Communicator{agreed, config.name, device, size, self, fromRankTable, Mesh(agreed, self, peers)});
  trace(text("\"name\":\"", config.name, "\",\"size\":", size, ",", options));
  const std::lock_guard lock(live().mutex);
  *comm = made.get();
  live().communicators[*comm] = made;
  return Result::kSuccess;
}

}  // namespace

void requireSubmitter() {
  const int device = requireContext();
  const std::lock_guard lock(live().mutex);
  const auto submitter = live().submitters.try_emplace(device, std::this_thread::get_id()).first->second;
  require(submitter == std::this_thread::get_id(), Result::kUnavailable, "two threads submit to one device");
}

std::shared_ptr<Communicator> Communicator::of(Comm comm) {
  requireSubmitter();
  const std::lock_guard lock(live().mutex);
  const auto found = live().communicators.find(comm);
  require(found != live().communicators.end() && found->second->device == requireContext(), Result::kPointer,
          "there is no such communicator on this device");
  return found->second;
}

Result HcclGetRootInfo(RootInfo* info) {
  requireSubmitter();
  std::random_device random;
  // At the end, so that root info which is cut short does not work.
  *info = {};
  text(random(), "-", random()).copy(std::end(info->opaque) - 32, 31);
  return Result::kSuccess;
}

Result HcclCommInitRootInfoConfig(uint32_t size, const RootInfo* info, uint32_t rank,
                                  const CommConfig* config, Comm* comm) {
  const std::string meeting(std::end(info->opaque) - 32);
  require(!meeting.empty(), Result::kParameter, "the root info is not from HcclGetRootInfo");
  return create(meeting, size, rank, *config, false, comm);
}

Result HcclCommInitClusterInfoConfig(const char* path, uint32_t rank, CommConfig* config, Comm* comm) {
  const RankTable table(path);
  return create(table.name, table.ranks, rank, *config, true, comm);
}

uint32_t HcclGetCommConfigCapability() { return model() == Model::kCann9 ? 12 : 4; }

Result HcclGetCommAsyncError(Comm comm, Result* fault) {
  *fault = Communicator::of(comm)->lastCall.fault() == "remote" ? Result::kRemote : Result::kSuccess;
  return Result::kSuccess;
}

Result HcclCommDestroy(Comm comm) {
  const auto destroyed = Communicator::of(comm);
  trace(text("\"name\":\"", destroyed->name, "\""));
  const std::lock_guard lock(live().mutex);
  live().communicators.erase(comm);
  return Result::kSuccess;
}

}  // namespace standin
