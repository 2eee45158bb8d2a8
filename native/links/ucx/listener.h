#pragma once

#include <ucp/api/ucp.h>

#include <list>
#include <memory>
#include <optional>
#include <string>
#include <utility>

#include "links/ucx/endpoint.h"

namespace hcomd::ucx {

// Accepts endpoints, and holds each until its hello matches a connection that this rank has opened.
// Needs the worker's lock.
class Listener {
 public:
  // Takes a port from UCX_TCP_PORT_RANGE, as UCX's TCP transport does, so one firewall rule covers both.
  Listener(ucp_worker_h worker, const std::string& hostAddress);
  Listener(const Listener&) = delete;
  ~Listener() { ucp_listener_destroy(listener_); }

  uint16_t port() const;
  void noteHello(ucp_ep_h endpoint, Rank peer, Epoch epoch);
  // The endpoint whose hello named this peer and epoch, if it has come.
  std::unique_ptr<Endpoint> claim(Rank peer, Epoch epoch);
  // Closes the endpoints that broke, or that nobody has claimed in time. Not from within a UCX callback.
  void sweep();

 private:
  struct Caller {
    std::unique_ptr<Endpoint> endpoint;
    Clock::time_point since;
    std::optional<std::pair<Rank, Epoch>> hello;
  };

  void accept(ucp_conn_request_h request);

  ucp_worker_h worker_;
  ucp_listener_h listener_ = nullptr;
  std::list<Caller> callers_;
};

}  // namespace hcomd::ucx
