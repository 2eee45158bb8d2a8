#pragma once

#include <map>
#include <vector>

#include "links/busy_signal.h"
#include "links/leases.h"
#include "links/link.h"

namespace hcomd::binding {

// One rank's memory and links. JavaScript thread only: a task takes the shared_ptrs that it needs with it.
struct Runtime {
  // By rank; null for this rank and for a peer that is not connected.
  using Connections = std::vector<std::shared_ptr<Connection>>;

  // Throws RANK_UNAVAILABLE.
  std::shared_ptr<Connection> connectionTo(Rank peer) const {
    const auto& connection = connections->at(peer);
    if (!connection || connection->closed()) throw unavailable(peer);
    return connection;
  }

  LinkHost host;
  std::map<std::string, std::unique_ptr<Link>> links;
  // Replaced, never changed, so that a task can hold a snapshot.
  std::shared_ptr<const Connections> connections;
  std::unique_ptr<BusySignal> busySignal;
  // Only with replicas.
  std::unique_ptr<Leases> leases;
};

}  // namespace hcomd::binding
