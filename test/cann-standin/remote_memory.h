#pragma once

#include <mutex>
#include <thread>

#include "mesh.h"

namespace standin {

// The ranges that a rank has registered. Thread-safe.
class Registry {
 public:
  void add(RegisteredRange range);
  // Whether it was there.
  bool remove(uint64_t address);
  size_t size() const;
  // Whether one range holds all of it.
  bool holds(uint64_t address, uint64_t bytes) const;

 private:
  mutable std::mutex mutex_;
  std::vector<RegisteredRange> ranges_;
};

// A network card's link to one peer: a thread serves the peer's accesses to what `registry` holds.
class RemoteLink {
 public:
  // Both ranks do this at the same time.
  RemoteLink(const std::string& name, uint32_t self, uint32_t peer, std::shared_ptr<Registry> registry,
             Clock::duration timeout);
  ~RemoteLink();

  // `local` is on the device. Throws HCCL_E_ROCE_TRANSFER if the peer has gone or has not registered the
  // range.
  void access(bool write, uint64_t remote, uint64_t local, uint64_t bytes) const;

 private:
  struct Request {
    uint64_t write, address, bytes;
  };

  void serve() const;

  const uint32_t peer_;
  const std::shared_ptr<Registry> registry_;
  // For the requests of the lower rank, and of the higher.
  const Mesh upwards_, downwards_;
  const Mesh& asking_;
  const Mesh& answering_;
  std::atomic<bool> closing_ = false;
  std::thread thread_;
};

}  // namespace standin
