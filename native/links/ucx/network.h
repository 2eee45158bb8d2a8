#pragma once

#include <sys/socket.h>

#include <cstdint>
#include <string>

namespace hcomd::ucx {

struct SocketAddress {
  // Throws INVALID_REQUEST unless `host` is a numeric IPv4 or IPv6 address.
  SocketAddress(const std::string& host, uint16_t port);
  explicit SocketAddress(const sockaddr_storage& storage) : storage(storage) {}

  const sockaddr* get() const { return reinterpret_cast<const sockaddr*>(&storage); }
  bool isIpv6() const { return storage.ss_family == AF_INET6; }
  socklen_t length() const;
  uint16_t port() const;

  sockaddr_storage storage{};
};

// Left alone, UCX stripes over every interface it finds, such as a container bridge that no peer can reach.
struct NetworkDevices {
  std::string interface;
  // The RDMA port of the same adapter, as UCX names it, or empty.
  std::string rdmaPort;
};

// Throws ENGINE_ERROR if no interface of this machine has the address.
NetworkDevices devicesAt(const std::string& host);

}  // namespace hcomd::ucx
