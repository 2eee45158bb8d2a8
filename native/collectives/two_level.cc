// Two levels: every share has one delegate on each server, who reduces that server's contributions in place
// over shm and alone talks to the share's owner. Each phase is 2 steps, and with s servers each server,
// rather than each rank, puts about B(s-1)/s on the network. Servers may hold different numbers of members.
#include <algorithm>
#include <map>
#include <memory>

#include "collectives/algorithms.h"

namespace hcomd {
namespace {

struct Server {
  std::vector<size_t> members;
  // By share. A share's owner is its own delegate.
  std::vector<size_t> delegates;
};

// By server number.
using Servers = std::map<uint32_t, Server>;

Servers appointDelegates(const Team& team) {
  Servers servers;
  for (size_t member = 0; member < team.size(); member++)
    servers[team.servers[member]].members.push_back(member);
  for (auto& [number, server] : servers) {
    size_t turn = 0;
    for (size_t owner = 0; owner < team.size(); owner++) {
      const bool livesHere = team.servers[owner] == number;
      server.delegates.push_back(livesHere ? owner : server.members[turn++ % server.members.size()]);
    }
  }
  return servers;
}

// What this server contributes to each share that this rank is the delegate of.
std::vector<Source> reduceWithinServer(const Server& here, Schedule& schedule, const Reducer& reducer,
                                       const Pieces& shares) {
  const size_t self = schedule.team().self;
  std::vector<Source> contributions;
  for (size_t owner = 0; owner < shares.size(); owner++) {
    const Memory share = shares[owner];
    contributions.push_back(schedule.own(share));
    if (here.delegates[owner] != self) {
      schedule.send(here.delegates[owner], share);
    } else if (here.members.size() > 1) {
      std::vector<Source> sources;
      sources.reserve(here.members.size());
      for (const size_t member : here.members) {
        sources.push_back(member == self ? schedule.own(share) : schedule.incoming(member, share.bytes));
      }
      contributions.back() = schedule.own(schedule.scratch(reducer.partialBytes(share)), true);
      reducer.accumulate(schedule, sources, contributions.back().memory);
    }
  }
  return contributions;
}

void reduceScatter(const Servers& servers, Schedule& schedule, const Reducer& reducer, const Pieces& shares,
                   Memory result) {
  const size_t self = schedule.team().self;
  const Server& here = servers.at(schedule.team().servers[self]);
  schedule.nextStep();
  const auto contributions = reduceWithinServer(here, schedule, reducer, shares);

  schedule.nextStep();
  for (size_t owner = 0; owner < shares.size(); owner++) {
    if (owner != self && here.delegates[owner] == self) schedule.send(owner, contributions[owner].memory);
  }
  std::vector<Source> sources;
  for (const auto& [number, server] : servers) {
    const bool partial = server.members.size() > 1;
    const uint64_t bytes = partial ? reducer.partialBytes(result) : result.bytes;
    sources.push_back(&server == &here ? contributions[self]
                                       : schedule.incoming(server.delegates[self], bytes, partial));
  }
  reducer.conclude(schedule, sources, result);
}

void allGather(const Servers& servers, Schedule& schedule, const Pieces& shares) {
  const size_t self = schedule.team().self;
  const Server& here = servers.at(schedule.team().servers[self]);
  schedule.nextStep();
  for (const auto& [number, server] : servers) {
    if (&server != &here) schedule.send(server.delegates[self], shares[self]);
  }
  for (size_t owner = 0; owner < shares.size(); owner++) {
    if (owner != self && here.delegates[owner] == self) schedule.receive(owner, shares[owner]);
  }

  schedule.nextStep();
  for (size_t owner = 0; owner < shares.size(); owner++) {
    if (here.delegates[owner] != self) {
      schedule.receive(here.delegates[owner], shares[owner]);
      continue;
    }
    for (const size_t member : here.members) {
      if (member != self) schedule.send(member, shares[owner]);
    }
  }
}

// Within a server, one step sends a delegate a block for each of its shares, and those must fit the window.
size_t channelsFor(const Servers& servers, size_t members) {
  size_t blocks = 1;
  for (const auto& [number, server] : servers) {
    const size_t here = server.members.size();
    if (here > 1) blocks = std::max(blocks, (members + here - 1) / here);
  }
  if (blocks > Lane::kWindow) {
    throw Error(code::kUnsupported, text("two-level needs each server with several members to hold 1/",
                                         Lane::kWindow, " of the group or more; use ring"));
  }
  return std::min(Runner::kChannels, Lane::kWindow / blocks);
}

}  // namespace

Phases twoLevelPhases(const Team& team) {
  const auto servers = std::make_shared<Servers>(appointDelegates(team));
  return {[servers](auto&&... arguments) { reduceScatter(*servers, arguments...); },
          [servers](auto&&... arguments) { allGather(*servers, arguments...); },
          channelsFor(*servers, team.size())};
}

}  // namespace hcomd
