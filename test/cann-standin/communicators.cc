#include "communicators.h"

#include <unistd.h>

#include <algorithm>
#include <bit>
#include <cstring>
#include <random>

namespace standin {
namespace {

struct Live {
  std::mutex mutex;
  std::map<Comm, std::shared_ptr<Communicator>> communicators;
  std::map<int, std::thread::id> submitters;
  std::set<int> devicesWithCommunicators;
  // The host ports of root info that this process has made and not used yet.
  std::map<std::string, std::shared_ptr<void>> listeners;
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

void checkLayout(const Communicator& comm) {
  require(model() != Model::k310P || comm.isOnOneMachine(), Result::kParameter,
          "310P works within one server");
  if (model() != Model::k910) return;
  std::map<uint64_t, uint32_t> counts;
  std::set<uint64_t> halves;
  for (const Seat& seat : comm.seats) {
    counts[seat.machine]++;
    halves.insert(seat.device / 4);
  }
  const uint32_t each = counts.begin()->second;
  require(std::has_single_bit(each) && each <= 8 &&
              std::ranges::all_of(counts, [&](auto count) { return count.second == each; }),
          Result::kParameter, "910 needs 1, 2, 4 or 8 members on each server");
  require(counts.size() > 1 || each == 8 || halves.size() == 1, Result::kParameter,
          "2 or 4 members of a 910 lie within devices 0-3 or 4-7");
}

void exchangeSeats(Communicator& comm) {
  const auto hashOf = [](const std::string& name) { return std::hash<std::string>()(name); };
  const std::string machine = variable("CANN_STANDIN_MACHINE");
  const std::string pod = variable("CANN_STANDIN_SUPER_POD");
  comm.seats.assign(
      comm.size, {hashOf(machine), hashOf(pod.empty() ? machine : pod), static_cast<uint64_t>(comm.device)});
  std::map<uint32_t, Mesh::Traffic> traffic;
  for (uint32_t peer = 0; peer < comm.size; peer++) {
    if (peer != comm.self) traffic[peer] = {{bytesOf(comm.seats[comm.self])}, {bytesOf(comm.seats[peer])}};
  }
  if (!comm.callers.exchange(traffic, [] { return false; }))
    throw Refusal(Result::kTcpTransfer, "a peer has gone");
}

Result create(const std::string& meeting, uint32_t size, uint32_t self, const CommConfig& config,
              bool fromRankTable, Comm* comm) {
  requireSubmitter();
  require(self < size, Result::kParameter, "the rank is not below the size");
  const std::string options = checkConfig(config);
  const int device = requireContext();
  const std::string name = config.name[0] != '\0' ? config.name : meeting;
  auto network = claimNetwork(fromRankTable);
  {
    const std::lock_guard lock(live().mutex);
    require(model() != Model::k310P || live().devicesWithCommunicators.contains(device) ||
                !hasDeviceAllocations(),
            Result::kMemory, "310P makes its first communicator before any device allocation");
    live().devicesWithCommunicators.insert(device);
    // CANN 8 keeps the root's listener under the root info's id, and frees it under the communicator's name.
    expect(live().listeners.erase(meeting) == 0 || name == meeting || model() == Model::kCann9,
           "a communicator with a name of its own leaks its root's listener");
    for (const auto& [handle, other] : live().communicators) {
      if (other->device != device) continue;
      require(other->name != name, Result::kParameter, "two communicators have the same name");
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
  const uint64_t bufferMiB = config.bufferMiB == CommConfig::kUnset ? 200 : config.bufferMiB;
  const std::shared_ptr<Communicator> made(
      new Communicator{agreed, name, device, size, self, fromRankTable, bufferMiB << 20, std::move(network),
                       Mesh(agreed, self, peers), Mesh(agreed + "/callers", self, peers)});
  exchangeSeats(*made);
  checkLayout(*made);
  trace(text("\"name\":\"", name, "\",\"size\":", size, ",", options));
  const std::lock_guard lock(live().mutex);
  *comm = made.get();
  live().communicators[*comm] = made;
  return Result::kSuccess;
}

}  // namespace

std::shared_ptr<void> claimNetwork(bool fromRankTable) {
  const bool anyPort = isNewer() && !fromRankTable && variable("HCCL_NPU_SOCKET_PORT_RANGE") == "auto";
  auto port = claim(text("device ", requireContext(), " port ", anyPort ? -getpid() : 16666));
  require(port != nullptr, Result::kUnavailable, "another process has the device's port");
  return port;
}

void requireOwnDevice(const RankTable& table, uint32_t rank) {
  require(table.devices.at(rank) == requireContext(), Result::kUnavailable,
          "the table's device_id is not the physical id of this device");
}

std::shared_ptr<SideWork> Communicator::beginSideWork(std::vector<const void*> buffers) {
  const std::lock_guard lock(live().mutex);
  std::erase_if(sideWork, [](const auto& work) { return work->ended.load(); });
  return sideWork.emplace_back(new SideWork{std::move(buffers)});
}

bool isInUseByHccl(const void* pointer, uint64_t bytes) {
  const auto isInside = [&](const void* used) {
    return reinterpret_cast<uintptr_t>(used) - reinterpret_cast<uintptr_t>(pointer) < bytes;
  };
  const std::lock_guard lock(live().mutex);
  return std::ranges::any_of(live().communicators, [&](const auto& entry) {
    return std::ranges::any_of(entry.second->sideWork, [&](const auto& work) {
      return !work->ended && std::ranges::any_of(work->buffers, isInside);
    });
  });
}

bool Communicator::isOnOneMachine() const {
  return std::ranges::all_of(seats, [&](const Seat& seat) { return seat.machine == seats[0].machine; });
}

void Communicator::meetInCall(const std::vector<uint32_t>& peers) const {
  std::vector<char> tokens(size);
  std::map<uint32_t, Mesh::Traffic> traffic;
  for (const uint32_t peer : peers) traffic[peer] = {{bytesOf(tokens[self])}, {bytesOf(tokens[peer])}};
  const auto end = Clock::now() + connectTimeout();
  if (callers.exchange(traffic, [&] { return Clock::now() > end; })) return;
  std::this_thread::sleep_until(end);
  throw Refusal(Result::kTimeout, "a peer did not make the call");
}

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
  const bool anyPort = isNewer() && variable("HCCL_HOST_SOCKET_PORT_RANGE") == "auto";
  const std::string base = variable("HCCL_IF_BASE_PORT");
  auto port = claim(
      text("host port ", anyPort ? -getpid() : (base.empty() ? 60000 : std::stoi(base)) + requireContext()));
  require(port != nullptr, Result::kTcpConnect, "another process has the host's port");
  std::random_device random;
  // At the end, so that root info which is cut short does not work.
  *info = {};
  text(random(), "-", random()).copy(std::end(info->opaque) - 32, 31);
  const std::lock_guard lock(live().mutex);
  live().listeners[std::end(info->opaque) - 32] = std::move(port);
  trace("");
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
  requireOwnDevice(table, rank);
  return create(table.name, table.ranks, rank, *config, true, comm);
}

uint32_t HcclGetCommConfigCapability() { return model() == Model::kCann9 ? 12 : 4; }

Result HcclGetCommAsyncError(Comm comm, Result* fault) {
  const auto asked = Communicator::of(comm);
  *fault = asked->lastCall.fault() == "remote" ? Result::kRemote : asked->asyncError.load();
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
