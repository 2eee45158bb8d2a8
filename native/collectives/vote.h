#pragma once

#include "collectives/runner.h"

// Signals in place of rounds of messages, for a job whose members all share memory.
namespace hcomd {

// Returns once every member has prepared the job and holds its slot. The others signal `leader`, and it
// signals them when it has heard them all, so only it decides. If they take long it throws BUSY, and no
// member has begun.
void vote(const JobResources& resources, Rank leader);

// Once this member's task is done. The leader gets the most that any member has used, if all soon say so too.
std::optional<Usage> tellDone(const JobResources& resources, Rank leader, Usage usage);

}  // namespace hcomd
