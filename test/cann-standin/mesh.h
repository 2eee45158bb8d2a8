#pragma once

#include <map>
#include <vector>

#include "runtime.h"

namespace standin {

// HCCL_CONNECT_TIMEOUT, which here may be shorter than the 120 s that HCCL allows.
Clock::duration connectTimeout();

struct Socket {
  Socket();
  explicit Socket(int descriptor) : descriptor(descriptor) {}
  Socket(const Socket&) = delete;
  ~Socket();
  const int descriptor;
};

// A name that only one process of a machine has at a time, as a port is. Empty if another has it. The
// processes with the same CANN_STANDIN_MACHINE are a machine; without that variable nothing is contended.
std::shared_ptr<void> claim(const std::string& name);

// A Unix socket between this rank and each of some peers, who find each other by `name`.
class Mesh {
 public:
  // What goes to one peer and what comes from it, each in order.
  struct Traffic {
    std::vector<Bytes> out;
    std::vector<Bytes> in;
  };

  // Blocks until all have come. Throws HCCL_E_TIMEOUT.
  Mesh(const std::string& name, uint32_t self, const std::vector<uint32_t>& peers,
       Clock::duration timeout = connectTimeout());

  // False if a peer has gone, or as soon as `giveUp` says so.
  bool exchange(std::map<uint32_t, Traffic> traffic, const std::function<bool()>& giveUp) const;

 private:
  std::map<uint32_t, std::unique_ptr<Socket>> sockets_;
};

template <typename Value>
Bytes bytesOf(Value& value) {
  return std::as_writable_bytes(std::span(&value, 1));
}

// What the stand-in needs to know of a rank table.
struct RankTable {
  explicit RankTable(const char* path);

  // Of the file, which all its ranks share.
  std::string name;
  uint32_t ranks;
  uint32_t servers;
  // Physical, by rank.
  std::map<uint32_t, int> devices;
};

}  // namespace standin
