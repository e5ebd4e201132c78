#pragma once

#include <cstdint>

#include "common/runtime/arch.h"
#include "tools/sim/lanes.h"
#include "tools/sim/timing/constants.h"

namespace lockstep::sim {

struct LdsCycles {
  int total = 0;
  int conflicts = 0;  // The part that a better layout would save.
};

// LDS serves an access in phases, each a fixed set of lanes. A phase takes as many cycles as its
// busiest bank has different dwords.
LdsCycles LdsAccessCycles(Arch arch, const Switches& switches, const Lanes& addresses,
                          uint64_t lanes, uint32_t bytes, bool is_write);

}  // namespace lockstep::sim
