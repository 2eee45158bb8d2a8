#pragma once

#include <algorithm>
#include <deque>
#include <future>
#include <memory>
#include <vector>

#include "collectives/host_job.h"
#include "links/shm/shm_link.h"

namespace hcomd::test {

// A shm connection that behaves as a network does: blocks land where they were expected.
class FarConnection : public Connection {
 public:
  explicit FarConnection(std::shared_ptr<Connection> near)
      : Connection(near->peer(), near->epoch()), near_(std::move(near)) {}

  void send(OutgoingMessage message) override { near_->send(std::move(message)); }
  void postLeaseNote(const LeaseNote& note) override { near_->postLeaseNote(note); }
  std::optional<LeaseNote> peerLeaseNote() const override { return near_->peerLeaseNote(); }
  std::unique_ptr<Lane> openLane(uint64_t job, const Deadline& deadline) override {
    return std::make_unique<LandingLane>(near_->openLane(job, deadline));
  }

 private:
  class LandingLane : public Lane {
   public:
    explicit LandingLane(std::unique_ptr<Lane> near) : near_(std::move(near)) {}

    void offer(std::span<const std::byte> block) override { near_->offer(block); }
    void settle(size_t outstanding) override { near_->settle(outstanding); }
    void expect(std::span<std::byte> landing) override {
      near_->expect(landing);
      landings_.push_back(landing);
    }
    std::span<const std::byte> take() override {
      const auto block = near_->take();
      const auto landing = landings_.front();
      landings_.pop_front();
      std::copy(block.begin(), block.end(), landing.begin());
      near_->release();
      return landing;
    }
    void release() override {}

   private:
    std::unique_ptr<Lane> near_;
    std::deque<std::span<std::byte>> landings_;
  };

  std::shared_ptr<Connection> near_;
};

// Ranks as threads of this process, each with its own heap and link.
class ThreadCluster {
 public:
  explicit ThreadCluster(std::vector<uint32_t> servers) : servers_(std::move(servers)), ranks_(size()) {
    for (Rank rank = 0; rank < size(); rank++) {
      ranks_[rank].heap = std::make_shared<Heap>(64 << 20);
      ranks_[rank].link = std::make_unique<ShmLink>(
          LinkHost{rank, size(), ranks_[rank].heap, 1 << 20, [](auto&&...) {}, [](auto&&...) {}});
    }
    for (Rank rank = 0; rank < size(); rank++) {
      for (Rank peer = 0; peer < size(); peer++) {
        auto connection =
            peer == rank ? nullptr : ranks_[rank].link->connect(peer, 1, ranks_[peer].link->address());
        if (servers_[peer] != servers_[rank]) connection = std::make_shared<FarConnection>(connection);
        ranks_[rank].connections.push_back(connection);
      }
    }
  }

  Rank size() const { return servers_.size(); }
  Team teamOf(Rank rank) const { return {rank, servers_}; }
  Connection& connection(Rank rank, Rank peer) { return *ranks_[rank].connections[peer]; }
  uint64_t doneBytes(Rank rank) const { return ranks_[rank].doneBytes; }

  // Lasts until the next `freeAll`.
  Memory allocate(Rank rank, uint64_t bytes) {
    if (bytes == 0) return {};
    blocks_.push_back(ranks_[rank].heap->allocate(bytes));
    return Memory::of(blocks_.back()->range(0, bytes));
  }
  void freeAll() { blocks_.clear(); }

  // Runs `jobs[rank]` on as many ranks as there are jobs, each with just the scratch that it planned.
  std::vector<std::future<Usage>> start(const std::vector<HostJob>& jobs, const Deadline& deadline) {
    std::vector<std::future<Usage>> running;
    jobId_++;
    for (Rank rank = 0; rank < jobs.size(); rank++) {
      ranks_[rank].doneBytes = 0;
      const Memory scratch = allocate(rank, jobs[rank].plan().scratchBytes);
      const JobResources resources{jobId_,  rank,     ranks_[rank].connections,
                                   scratch, deadline, ranks_[rank].doneBytes};
      running.push_back(std::async(std::launch::async, &HostJob::run, jobs[rank], resources));
    }
    return running;
  }

 private:
  struct Member {
    std::shared_ptr<Heap> heap;
    std::unique_ptr<ShmLink> link;
    std::vector<std::shared_ptr<Connection>> connections;
    std::atomic<uint64_t> doneBytes = 0;
  };

  const std::vector<uint32_t> servers_;
  std::vector<Member> ranks_;
  std::vector<std::shared_ptr<Block>> blocks_;
  uint64_t jobId_ = 0;
};

}  // namespace hcomd::test
