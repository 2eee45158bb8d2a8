#include "remote_memory.h"

#include <algorithm>

namespace standin {

void Registry::add(RegisteredRange range) {
  const std::lock_guard lock(mutex_);
  ranges_.push_back(range);
}

bool Registry::remove(uint64_t address) {
  const std::lock_guard lock(mutex_);
  return std::erase_if(ranges_, [&](RegisteredRange range) { return range.address == address; }) > 0;
}

size_t Registry::size() const {
  const std::lock_guard lock(mutex_);
  return ranges_.size();
}

bool Registry::holds(uint64_t address, uint64_t bytes) const {
  const std::lock_guard lock(mutex_);
  return std::ranges::any_of(ranges_, [&](RegisteredRange range) {
    return address >= range.address && address + bytes <= range.address + range.bytes;
  });
}

RemoteLink::RemoteLink(const std::string& name, uint32_t self, uint32_t peer,
                       std::shared_ptr<Registry> registry, Clock::duration timeout)
    : peer_(peer),
      registry_(std::move(registry)),
      upwards_(text(name, "/up/", std::min(self, peer), "/", std::max(self, peer)), self, {peer}, timeout),
      downwards_(text(name, "/down/", std::min(self, peer), "/", std::max(self, peer)), self, {peer},
                 timeout),
      asking_(self < peer ? upwards_ : downwards_),
      answering_(self < peer ? downwards_ : upwards_),
      thread_([this, call = Call::current()] {
        Call::current() = call;
        serve();
      }) {}

RemoteLink::~RemoteLink() {
  closing_ = true;
  thread_.join();
}

void RemoteLink::serve() const {
  const auto move = [this](Mesh::Traffic traffic) {
    return answering_.exchange({{peer_, std::move(traffic)}}, [this] { return closing_.load(); });
  };
  for (Request request{}; move({.in = {bytesOf(request)}});) {
    bool allowed = registry_->holds(request.address, request.bytes);
    if (!move({.out = {bytesOf(allowed)}}) || !allowed) continue;
    auto* start = reinterpret_cast<std::byte*>(request.address);
    const Bytes memory = isDevicePointer(start) ? behind(start, request.bytes) : Bytes(start, request.bytes);
    move(request.write != 0 ? Mesh::Traffic{.in = {memory}} : Mesh::Traffic{.out = {memory}});
    move({.out = {bytesOf(allowed)}});
  }
}

void RemoteLink::access(bool write, uint64_t remote, uint64_t local, uint64_t bytes) const {
  const auto move = [this, end = Clock::now() + 10s](Mesh::Traffic traffic) {
    if (!asking_.exchange({{peer_, std::move(traffic)}}, [end] { return Clock::now() > end; })) {
      throw Refusal(Result::kRoceTransfer, "the peer does not answer");
    }
  };
  const Bytes memory = behind(reinterpret_cast<void*>(local), bytes);
  Request request = {write, remote, bytes};
  bool allowed = false;
  move({{bytesOf(request)}, {bytesOf(allowed)}});
  require(allowed, Result::kRoceTransfer, "the remote range is not registered");
  move(write ? Mesh::Traffic{{memory}, {bytesOf(allowed)}} : Mesh::Traffic{{}, {memory, bytesOf(allowed)}});
}

}  // namespace standin
