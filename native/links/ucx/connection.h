#pragma once

#include <memory>
#include <optional>

#include "links/link.h"
#include "links/ucx/block_streams.h"
#include "links/ucx/endpoint.h"
#include "links/ucx/message_streams.h"
#include "links/ucx/worker.h"

namespace hcomd::ucx {

// Shares one endpoint between messages and a job's blocks, a frame each in turn.
class UcxConnection final : public Connection, public std::enable_shared_from_this<UcxConnection> {
 public:
  UcxConnection(std::shared_ptr<Worker> worker, const LinkHost& host, Rank peer, Epoch epoch,
                const Secret& peerSecret);

  void send(OutgoingMessage message) override;
  uint64_t unsentBytes() const override { return outbox_.bytes(); }
  void postLeaseNote(const LeaseNote& note) override;
  std::optional<LeaseNote> peerLeaseNote() const override;
  std::unique_ptr<Lane> openLane(uint64_t job, const Deadline& deadline) override;
  uint64_t arrivals() const override { return arrivals_; }
  void close() override;

  // The rest is for the link, under the worker's lock.
  bool attached() const { return endpoint_ != nullptr; }
  void attach(std::unique_ptr<Endpoint> endpoint);
  void receive(const Frame& frame);
  // Sends the next frame of each kind, and tells whether there was any.
  bool pump();
  void checkEndpoint();
  // Frees the endpoint and buffers of a closed connection. Not from within a UCX callback.
  void release();

 private:
  class UcxLane;

  // Sends at once what can go, and leaves the rest to whichever thread moves the worker on.
  void pumpOrWake();
  void transmit(Frame frame);
  // Closes, and tells the host why.
  void fail(const std::string& reason);
  void receiveForJob(const Frame& frame);
  void receiveLeaseNote(const Frame& frame);
  bool sendLeaseNote();
  bool canSend() const { return !closed() && greeted_ && endpoint_ && endpoint_->canSend(); }

  const std::shared_ptr<Worker> worker_;
  const LinkHost host_;
  const Secret peerSecret_;

  std::unique_ptr<Endpoint> endpoint_;
  bool greeted_ = false;
  std::atomic<uint64_t> arrivals_ = 0;
  Outbox outbox_;
  Inbox inbox_;
  mutable std::mutex notesMutex_;
  std::optional<LeaseNote> unsentNote_;
  std::optional<LeaseNote> peerNote_;

  // Owned by the open lane.
  BlockStreams* openJob_ = nullptr;
  // What the peer has sent for a job whose lane is not open here yet.
  std::unique_ptr<BlockStreams> comingJob_;
  std::optional<uint64_t> endedJob_;
};

}  // namespace hcomd::ucx
