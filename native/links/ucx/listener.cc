#include "links/ucx/listener.h"

#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <cstdlib>

#include "links/ucx/worker.h"

namespace hcomd::ucx {
namespace {

constexpr std::chrono::seconds kClaimTime{30};
constexpr size_t kMaxCallers = 1024;

// "7800-7899" or "7800", which UCX has checked already. Port 0 leaves the choice to the kernel.
std::pair<unsigned, unsigned> portRange() {
  const char* setting = std::getenv("UCX_TCP_PORT_RANGE");
  unsigned first = 0;
  unsigned last = 0;
  if (setting != nullptr && std::sscanf(setting, "%u-%u", &first, &last) == 1) last = first;
  return {first, last};
}

// UCX would print an error of its own for each port that is taken.
bool isTaken(const SocketAddress& address) {
  const int probe = socket(address.get()->sa_family, SOCK_STREAM | SOCK_CLOEXEC, 0);
  const int on = 1;
  setsockopt(probe, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on);
  const bool taken = bind(probe, address.get(), address.length()) != 0 && errno == EADDRINUSE;
  close(probe);
  return taken;
}

}  // namespace

Listener::Listener(ucp_worker_h worker, const std::string& hostAddress) : worker_(worker) {
  ucp_listener_params_t params{};
  params.field_mask = UCP_LISTENER_PARAM_FIELD_SOCK_ADDR | UCP_LISTENER_PARAM_FIELD_CONN_HANDLER;
  params.conn_handler.arg = this;
  params.conn_handler.cb = [](ucp_conn_request_h request, void* self) {
    static_cast<Listener*>(self)->accept(request);
  };
  const auto [first, last] = portRange();
  ucs_status_t status = UCS_ERR_BUSY;
  // From the top down, as the transport takes its own port from the bottom up.
  for (int64_t port = last; port >= first && status == UCS_ERR_BUSY; --port) {
    const SocketAddress address(hostAddress, port);
    if (isTaken(address)) continue;
    params.sockaddr = {address.get(), address.length()};
    status = ucp_listener_create(worker, &params, &listener_);
  }
  require(status, text("listen on ", hostAddress, last > 0 ? " within UCX_TCP_PORT_RANGE" : ""));
}

uint16_t Listener::port() const {
  ucp_listener_attr_t attributes{};
  attributes.field_mask = UCP_LISTENER_ATTR_FIELD_SOCKADDR;
  require(ucp_listener_query(listener_, &attributes), "tell its port");
  return SocketAddress(attributes.sockaddr).port();
}

void Listener::accept(ucp_conn_request_h request) {
  if (callers_.size() >= kMaxCallers) {
    ucp_listener_reject(listener_, request);
    return;
  }
  try {
    callers_.push_back({std::make_unique<Endpoint>(worker_, request), Clock::now(), std::nullopt});
  } catch (const Error&) {
    // UCX has turned the caller away, which learns of it from its own endpoint.
  }
}

void Listener::noteHello(ucp_ep_h endpoint, Rank peer, Epoch epoch) {
  for (Caller& caller : callers_) {
    if (caller.endpoint->handle() == endpoint) caller.hello = {peer, epoch};
  }
}

std::unique_ptr<Endpoint> Listener::claim(Rank peer, Epoch epoch) {
  const auto caller = std::find_if(callers_.begin(), callers_.end(), [&](const Caller& other) {
    return other.hello == std::pair(peer, epoch);
  });
  if (caller == callers_.end()) return nullptr;
  std::unique_ptr<Endpoint> endpoint = std::move(caller->endpoint);
  callers_.erase(caller);
  return endpoint;
}

void Listener::sweep() {
  callers_.remove_if([](const Caller& caller) {
    return caller.endpoint->failure() != UCS_OK || Clock::now() - caller.since > kClaimTime;
  });
}

}  // namespace hcomd::ucx
