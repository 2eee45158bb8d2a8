#pragma once

#include <ucp/api/ucp.h>

#include <memory>
#include <vector>

#include "links/ucx/frame.h"
#include "links/ucx/network.h"

namespace hcomd::ucx {

// A UCP endpoint that sends frames in order and never keeps a caller's bytes. Needs the worker's lock.
//
// Endpoints are made by socket address. Those made by worker address share TCP sockets with their
// predecessors and say goodbye with a blocking send, so closing one could stall on a frozen peer.
class Endpoint {
 public:
  // Neither waits for the peer. Both throw ENGINE_ERROR.
  Endpoint(ucp_worker_h worker, const SocketAddress& listener);
  Endpoint(ucp_worker_h worker, ucp_conn_request_h request);
  Endpoint(const Endpoint&) = delete;
  // Drops what is unsent. Not from within a UCX callback.
  ~Endpoint();

  ucp_ep_h handle() const { return endpoint_; }
  // UCS_OK until the endpoint breaks.
  ucs_status_t failure() const { return failure_ != UCS_OK ? failure_ : waiting_->status; }
  bool canSend() const { return failure() == UCS_OK && !waiting_->inUse; }
  // Only when `canSend`.
  void send(const Frame& frame);

 private:
  // The copy of a frame that the transport had no room for. UCX may hold it beyond the endpoint's end.
  struct WaitingFrame {
    std::vector<std::byte> bytes;
    bool inUse = false;
    ucs_status_t status = UCS_OK;
  };

  void create(ucp_worker_h worker, ucp_ep_params_t params);
  void sendCopy(std::span<const std::byte> header, std::span<const std::byte> data, uint32_t flags);

  ucp_ep_h endpoint_ = nullptr;
  ucs_status_t failure_ = UCS_OK;
  std::shared_ptr<WaitingFrame> waiting_ = std::make_shared<WaitingFrame>();
};

}  // namespace hcomd::ucx
