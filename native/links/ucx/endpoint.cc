#include "links/ucx/endpoint.h"

#include <algorithm>
#include <cstring>

#include "links/ucx/worker.h"

namespace hcomd::ucx {

Endpoint::Endpoint(ucp_worker_h worker, const SocketAddress& listener) {
  ucp_ep_params_t params{};
  params.field_mask = UCP_EP_PARAM_FIELD_FLAGS | UCP_EP_PARAM_FIELD_SOCK_ADDR;
  params.flags = UCP_EP_PARAMS_FLAGS_CLIENT_SERVER;
  params.sockaddr = {listener.get(), listener.length()};
  create(worker, params);
}

Endpoint::Endpoint(ucp_worker_h worker, ucp_conn_request_h request) {
  ucp_ep_params_t params{};
  params.field_mask = UCP_EP_PARAM_FIELD_CONN_REQUEST;
  params.conn_request = request;
  create(worker, params);
}

void Endpoint::create(ucp_worker_h worker, ucp_ep_params_t params) {
  params.field_mask |= UCP_EP_PARAM_FIELD_ERR_HANDLING_MODE | UCP_EP_PARAM_FIELD_ERR_HANDLER;
  params.err_mode = UCP_ERR_HANDLING_MODE_PEER;
  params.err_handler.arg = this;
  params.err_handler.cb = [](void* self, ucp_ep_h, ucs_status_t status) {
    static_cast<Endpoint*>(self)->failure_ = status;
  };
  require(ucp_ep_create(worker, &params, &endpoint_), "create an endpoint");
}

Endpoint::~Endpoint() {
  ucp_request_param_t params{};
  params.op_attr_mask = UCP_OP_ATTR_FIELD_FLAGS;
  params.flags = UCP_EP_CLOSE_FLAG_FORCE;
  void* request = ucp_ep_close_nbx(endpoint_, &params);
  if (UCS_PTR_IS_PTR(request)) ucp_request_free(request);
}

void Endpoint::send(const Frame& frame) {
  std::array<std::byte, sizeof(FrameHeader) + kFramePrefixBytes> storage;
  std::memcpy(storage.data(), &frame.header, sizeof(FrameHeader));
  std::ranges::copy(frame.prefix, storage.begin() + sizeof(FrameHeader));
  const std::span header(storage.data(), sizeof(FrameHeader) + frame.prefix.size());

  // On TCP this writes straight from the caller's bytes, and UCX copies what the socket does not take.
  ucp_request_param_t params{};
  params.op_attr_mask = UCP_OP_ATTR_FIELD_FLAGS | UCP_OP_ATTR_FLAG_FORCE_IMM_CMPL;
  params.flags = UCP_AM_SEND_FLAG_EAGER;
  // The flag shows the receiver which of its endpoints a frame came by.
  if (frame.header.kind == FrameKind::kHello) params.flags |= UCP_AM_SEND_FLAG_REPLY;
  void* result = ucp_am_send_nbx(endpoint_, kActiveMessageId, header.data(), header.size(), frame.data.data(),
                                 frame.data.size(), &params);
  const ucs_status_t status = UCS_PTR_STATUS(result);
  if (status == UCS_ERR_NO_RESOURCE) {
    sendCopy(header, frame.data, params.flags);
  } else if (status != UCS_OK) {
    failure_ = status;
  }
}

void Endpoint::sendCopy(std::span<const std::byte> header, std::span<const std::byte> data, uint32_t flags) {
  std::vector<std::byte>& bytes = waiting_->bytes;
  bytes.assign(header.begin(), header.end());
  bytes.insert(bytes.end(), data.begin(), data.end());

  using Holder = std::shared_ptr<WaitingFrame>;
  auto* holder = new Holder(waiting_);
  ucp_request_param_t params{};
  params.op_attr_mask = UCP_OP_ATTR_FIELD_FLAGS | UCP_OP_ATTR_FIELD_CALLBACK | UCP_OP_ATTR_FIELD_USER_DATA;
  params.flags = flags;
  params.user_data = holder;
  params.cb.send = [](void* request, ucs_status_t status, void* userData) {
    const std::unique_ptr<Holder> frame(static_cast<Holder*>(userData));
    (*frame)->inUse = false;
    (*frame)->status = status;
    ucp_request_free(request);
  };
  void* request = ucp_am_send_nbx(endpoint_, kActiveMessageId, bytes.data(), header.size(),
                                  bytes.data() + header.size(), data.size(), &params);
  if (UCS_PTR_IS_PTR(request)) {
    waiting_->inUse = true;
  } else {
    waiting_->status = UCS_PTR_STATUS(request);
    delete holder;
  }
}

}  // namespace hcomd::ucx
