#include "links/link.h"

#include <cstring>
#include <map>
#include <random>
#include <sstream>

#include "links/ucx/connection.h"
#include "links/ucx/listener.h"

namespace hcomd::ucx {
namespace {

Secret randomSecret() {
  std::random_device entropy;
  std::uniform_int_distribution<uint64_t> word;
  return {word(entropy), word(entropy)};
}

// Of each pair of ranks the higher calls the lower. A frame is served only if it carries this link's
// secret, which peers learn from its address, and the epoch of the open connection to its source.
class UcxLink final : public Link {
 public:
  explicit UcxLink(const LinkHost& host) : host_(host), worker_(std::make_shared<Worker>(host.hostAddress)) {
    ucp_am_handler_param_t handler{};
    handler.field_mask =
        UCP_AM_HANDLER_PARAM_FIELD_ID | UCP_AM_HANDLER_PARAM_FIELD_CB | UCP_AM_HANDLER_PARAM_FIELD_ARG;
    handler.id = kActiveMessageId;
    handler.cb = onActiveMessage;
    handler.arg = this;
    require(ucp_worker_set_am_recv_handler(worker_->handle(), &handler), "set a message handler");
    listener_ = std::make_unique<Listener>(worker_->handle(), host.hostAddress);
    address_ = text(host.hostAddress, " ", listener_->port(), " ", secret_[0], " ", secret_[1]);
    worker_->start([this] { return service(); });
  }

  ~UcxLink() override {
    worker_->stop();
    const Worker::Lock lock = worker_->lock();
    for (auto& [peer, connection] : connections_) {
      connection->close();
      connection->release();
    }
    connections_.clear();
    listener_.reset();
    // Lets UCX finish closing the endpoints, which needs nothing from the peers.
    while (ucp_worker_progress(worker_->handle()) > 0) {
    }
  }

  std::string version() const override { return ucp_get_version_string(); }
  std::string address() const override { return address_; }
  std::string transport() const override { return worker_->transport(); }

  std::shared_ptr<Connection> connect(Rank peer, Epoch epoch, const std::string& address) override {
    std::string hostAddress;
    uint16_t port = 0;
    Secret secret;
    if (!(std::istringstream(address) >> hostAddress >> port >> secret[0] >> secret[1])) {
      throw Error(code::kInvalidRequest, text("rank ", peer, " gave no address of a ucx link"), {peer});
    }
    auto connection = std::make_shared<UcxConnection>(worker_, host_, peer, epoch, secret);

    const Worker::Lock lock = worker_->lock();
    if (peer < host_.rank) {
      connection->attach(std::make_unique<Endpoint>(worker_->handle(), SocketAddress(hostAddress, port)));
    }
    if (const auto earlier = std::exchange(connections_[peer], connection)) {
      earlier->close();
      earlier->release();
    }
    worker_->wake();
    return connection;
  }

 private:
  static ucs_status_t onActiveMessage(void* self, const void* header, size_t headerBytes, void* data,
                                      size_t dataBytes, const ucp_am_recv_param_t* details) {
    const bool rendezvous = (details->recv_attr & UCP_AM_RECV_ATTR_FLAG_RNDV) != 0;
    if (rendezvous || headerBytes < sizeof(FrameHeader)) return UCS_OK;
    Frame frame;
    std::memcpy(&frame.header, header, sizeof(FrameHeader));
    frame.prefix = std::span(static_cast<const std::byte*>(header), headerBytes).subspan(sizeof(FrameHeader));
    frame.data = {static_cast<const std::byte*>(data), dataBytes};
    const bool namesEndpoint = (details->recv_attr & UCP_AM_RECV_ATTR_FIELD_REPLY_EP) != 0;
    static_cast<UcxLink*>(self)->receive(frame, namesEndpoint ? details->reply_ep : nullptr);
    return UCS_OK;
  }

  void receive(const Frame& frame, ucp_ep_h endpoint) {
    const FrameHeader& header = frame.header;
    if (((header.secret[0] ^ secret_[0]) | (header.secret[1] ^ secret_[1])) != 0) return;
    if (header.kind == FrameKind::kHello && listener_)
      listener_->noteHello(endpoint, header.source, header.epoch);
    const auto found = connections_.find(header.source);
    if (found != connections_.end() && found->second->epoch() == header.epoch) found->second->receive(frame);
  }

  bool service() {
    listener_->sweep();
    bool moved = false;
    for (auto entry = connections_.begin(); entry != connections_.end();) {
      UcxConnection& connection = *entry->second;
      if (!connection.attached()) {
        if (auto endpoint = listener_->claim(connection.peer(), connection.epoch())) {
          connection.attach(std::move(endpoint));
          connection.receive({});  // The hello, which may have come before the connection was opened.
          moved = true;
        }
      }
      moved |= connection.pump();
      connection.checkEndpoint();
      if (connection.closed()) {
        connection.release();
        entry = connections_.erase(entry);
        moved = true;
      } else {
        ++entry;
      }
    }
    return moved;
  }

  const LinkHost host_;
  const Secret secret_ = randomSecret();
  const std::shared_ptr<Worker> worker_;
  std::unique_ptr<Listener> listener_;
  std::string address_;
  std::map<Rank, std::shared_ptr<UcxConnection>> connections_;
};

}  // namespace
}  // namespace hcomd::ucx

extern "C" __attribute__((visibility("default"))) hcomd::Link* hcomdCreateLink(const hcomd::LinkHost& host) {
  return new hcomd::ucx::UcxLink(host);
}
