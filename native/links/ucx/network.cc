#include "links/ucx/network.h"

#include <arpa/inet.h>
#include <ifaddrs.h>
#include <net/if.h>
#include <netdb.h>

#include <cstring>
#include <filesystem>
#include <fstream>
#include <memory>

#include "error.h"

namespace hcomd::ucx {
namespace {

const sockaddr_in& ipv4(const sockaddr* address) { return *reinterpret_cast<const sockaddr_in*>(address); }
const sockaddr_in6& ipv6(const sockaddr* address) { return *reinterpret_cast<const sockaddr_in6*>(address); }

bool holds(const ifaddrs& interface, const SocketAddress& wanted) {
  const sockaddr* own = interface.ifa_addr;
  if (own == nullptr || own->sa_family != wanted.storage.ss_family) return false;
  if (wanted.isIpv6()) return IN6_ARE_ADDR_EQUAL(&ipv6(own).sin6_addr, &ipv6(wanted.get()).sin6_addr);
  // The loopback interface answers for its whole subnet.
  const bool loopback = (interface.ifa_flags & IFF_LOOPBACK) != 0;
  const in_addr_t mask = loopback ? ipv4(interface.ifa_netmask).sin_addr.s_addr : ~in_addr_t{0};
  return ((ipv4(own).sin_addr.s_addr ^ ipv4(wanted.get()).sin_addr.s_addr) & mask) == 0;
}

std::string rdmaPortOf(const std::string& interface) {
  const std::filesystem::path folder = "/sys/class/net/" + interface;
  std::error_code absent;
  const std::filesystem::directory_iterator adapters(folder / "device/infiniband", absent);
  if (adapters == std::filesystem::directory_iterator()) {
    // A VLAN or a bond has the adapters of the interfaces beneath it.
    constexpr std::string_view kLower = "lower_";
    for (const auto& entry : std::filesystem::directory_iterator(folder, absent)) {
      const std::string name = entry.path().filename();
      std::string port = name.starts_with(kLower) ? rdmaPortOf(name.substr(kLower.size())) : "";
      if (!port.empty()) return port;
    }
    return {};
  }
  unsigned portIndex = 0;
  std::ifstream(folder / "dev_port") >> portIndex;
  return text(adapters->path().filename().string(), ":", portIndex + 1);
}

}  // namespace

SocketAddress::SocketAddress(const std::string& host, uint16_t port) {
  addrinfo hints{};
  hints.ai_flags = AI_NUMERICHOST | AI_NUMERICSERV;
  addrinfo* found = nullptr;
  if (getaddrinfo(host.c_str(), std::to_string(port).c_str(), &hints, &found) != 0) {
    throw Error(code::kInvalidRequest, text("\"", host, "\" is not a numeric IP address"));
  }
  std::memcpy(&storage, found->ai_addr, found->ai_addrlen);
  freeaddrinfo(found);
}

socklen_t SocketAddress::length() const { return isIpv6() ? sizeof(sockaddr_in6) : sizeof(sockaddr_in); }

uint16_t SocketAddress::port() const {
  return ntohs(isIpv6() ? ipv6(get()).sin6_port : ipv4(get()).sin_port);
}

NetworkDevices devicesAt(const std::string& host) {
  const SocketAddress wanted(host, 0);
  ifaddrs* first = nullptr;
  if (getifaddrs(&first) != 0) {
    throw Error(code::kEngineError, text("cannot list the network interfaces: ", std::strerror(errno)));
  }
  const std::unique_ptr<ifaddrs, decltype(&freeifaddrs)> list(first, freeifaddrs);
  for (const ifaddrs* interface = first; interface != nullptr; interface = interface->ifa_next) {
    if (!holds(*interface, wanted)) continue;
    const std::string label = interface->ifa_name;  // An alias reads "eth0:1".
    const std::string name = label.substr(0, label.find(':'));
    return {name, rdmaPortOf(name)};
  }
  throw Error(code::kEngineError,
              text("no network interface here has the address ", host,
                   "; give this rank a peer URL with one of this server's own addresses"));
}

}  // namespace hcomd::ucx
