#include "mesh.h"

#include <poll.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include <fstream>
#include <mutex>
#include <set>
#include <thread>

namespace standin {
namespace {

// In the abstract namespace, so that nothing is left behind.
sockaddr_un addressOf(const std::string& name, uint32_t rank) {
  sockaddr_un address = {.sun_family = AF_UNIX};
  text("cann-standin/", std::hash<std::string>()(name), "/", rank)
      .copy(address.sun_path + 1, sizeof address.sun_path - 1);
  return address;
}

// Moves what the socket has room for, or has. False if it is closed.
bool advance(int socket, std::vector<Bytes>& pieces, bool sending) {
  std::erase_if(pieces, [](Bytes piece) { return piece.empty(); });
  while (!pieces.empty()) {
    Bytes& piece = pieces.front();
    const ssize_t moved = sending ? send(socket, piece.data(), piece.size(), MSG_DONTWAIT | MSG_NOSIGNAL)
                                  : recv(socket, piece.data(), piece.size(), MSG_DONTWAIT);
    if (moved <= 0) return moved < 0 && (errno == EAGAIN || errno == EINTR);
    piece = piece.subspan(moved);
    if (piece.empty()) pieces.erase(pieces.begin());
  }
  return true;
}

}  // namespace

Clock::duration connectTimeout() {
  const char* seconds = std::getenv("HCCL_CONNECT_TIMEOUT");
  return std::chrono::seconds(seconds != nullptr ? std::stoi(seconds) : 120);
}

Socket::Socket() : descriptor(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0)) {}
Socket::~Socket() { close(descriptor); }

std::shared_ptr<void> claim(const std::string& name) {
  struct Claims {
    std::mutex mutex;
    std::map<std::string, std::weak_ptr<Socket>> byName;
  };
  auto& claims = immortal<Claims>();
  const std::lock_guard lock(claims.mutex);
  if (auto held = claims.byName[name].lock()) return held;
  auto socket = std::make_shared<Socket>();
  const std::string machine = variable("CANN_STANDIN_MACHINE");
  const sockaddr_un address = addressOf(text(machine, "/", name), 0);
  if (!machine.empty() &&
      bind(socket->descriptor, reinterpret_cast<const sockaddr*>(&address), sizeof address) != 0)
    return nullptr;
  claims.byName[name] = socket;
  return socket;
}

Mesh::Mesh(const std::string& name, uint32_t self, const std::vector<uint32_t>& peers,
           Clock::duration timeout) {
  const auto checkTime = [end = Clock::now() + timeout] {
    if (Clock::now() > end) throw Refusal(Result::kTimeout, "a peer did not come");
  };
  const Socket listener;
  const sockaddr_un own = addressOf(name, self);
  require(bind(listener.descriptor, reinterpret_cast<const sockaddr*>(&own), sizeof own) == 0,
          Result::kUnavailable, "two processes have the same rank");
  listen(listener.descriptor, SOMAXCONN);

  for (const uint32_t peer : peers) {
    if (peer >= self) continue;
    const int socket = (sockets_[peer] = std::make_unique<Socket>())->descriptor;
    const sockaddr_un address = addressOf(name, peer);
    while (connect(socket, reinterpret_cast<const sockaddr*>(&address), sizeof address) != 0) {
      checkTime();
      std::this_thread::sleep_for(2ms);
    }
    send(socket, &self, sizeof self, MSG_NOSIGNAL);
  }
  while (sockets_.size() < peers.size()) {
    checkTime();
    pollfd waiting = {listener.descriptor, POLLIN, 0};
    if (poll(&waiting, 1, 10) <= 0) continue;
    auto socket = std::make_unique<Socket>(accept4(listener.descriptor, nullptr, nullptr, SOCK_CLOEXEC));
    uint32_t peer = 0;
    if (recv(socket->descriptor, &peer, sizeof peer, MSG_WAITALL) > 0) sockets_[peer] = std::move(socket);
  }
}

bool Mesh::exchange(std::map<uint32_t, Traffic> traffic, const std::function<bool()>& giveUp) const {
  while (!giveUp()) {
    std::vector<pollfd> waiting;
    for (auto& [peer, pieces] : traffic) {
      const int socket = sockets_.at(peer)->descriptor;
      if (!advance(socket, pieces.out, true) || !advance(socket, pieces.in, false)) return false;
      const int events = (pieces.out.empty() ? 0 : POLLOUT) | (pieces.in.empty() ? 0 : POLLIN);
      if (events != 0) waiting.push_back({socket, static_cast<short>(events), 0});
    }
    if (waiting.empty()) return true;
    poll(waiting.data(), waiting.size(), 50);
  }
  return false;
}

RankTable::RankTable(const char* path) {
  struct stat file {};
  if (stat(path, &file) != 0) throw Refusal(Result::kOpenFile, "the rank table cannot be opened");
  name = text(file.st_dev, ":", file.st_ino);

  std::map<std::string, std::vector<std::string>> valuesByKey;
  std::ifstream table(path);
  std::string before;
  for (std::string between, quoted; std::getline(table, between, '"') && std::getline(table, quoted, '"');) {
    valuesByKey[before].push_back(quoted);
    before = quoted;
  }
  ranks = valuesByKey["rank_id"].size();
  // A super pod lists its servers again.
  servers = std::set(valuesByKey["server_id"].begin(), valuesByKey["server_id"].end()).size();
  for (uint32_t at = 0; at < ranks; at++)
    devices[std::stoul(valuesByKey["rank_id"][at])] = std::stoi(valuesByKey["device_id"].at(at));
  require(ranks > 0 && servers > 0, Result::kParameter,
          "the rank table needs rank_id and server_id as strings");
}

}  // namespace standin
