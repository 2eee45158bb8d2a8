#pragma once

#include <linux/futex.h>

#include <mutex>
#include <thread>
#include <vector>

#include "links/shm/shm_connection.h"

namespace hcomd {

// The link between ranks of one server. They map each other's memory through /proc, so they must run as
// one user in one PID namespace. One thread moves the messages of all peers, and sleeps when there are none.
class ShmLink : public Link {
 public:
  explicit ShmLink(LinkHost host);
  ~ShmLink() override;

  std::string version() const override { return "shm 2"; }
  std::string address() const override;
  std::shared_ptr<Connection> connect(Rank peer, Epoch epoch, const std::string& address) override;

 private:
  void run();
  void haveKernelMarkOurDeath();
  std::vector<std::shared_ptr<shm::ShmConnection>> openConnections();

  const LinkHost host_;
  const std::shared_ptr<SharedFile> boardFile_;
  shm::Board& board_;
  robust_list_head robustHead_{};
  robust_list robustEntry_{};

  std::mutex mutex_;
  std::vector<std::shared_ptr<shm::ShmConnection>> connections_;
  std::atomic<bool> stopping_ = false;
  std::thread thread_;
};

}  // namespace hcomd
