#pragma once

#include "collectives/runner.h"

namespace hcomd {

// Lets a job start with no round of messages, once every member has prepared it and holds its slot. The
// others signal `leader`, and it signals them when it has heard them all, so only it decides. If they take
// long it throws BUSY, and no member has begun. All members share memory.
void vote(const JobResources& resources, Rank leader);

}  // namespace hcomd
