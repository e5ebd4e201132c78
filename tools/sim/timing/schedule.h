#pragma once

#include "tools/sim/timing/durations.h"
#include "tools/sim/timing/sample.h"

namespace lockstep::sim {

// The cycles from the first workgroup's start to the last one's end. Workgroups go to the XCDs in
// turn, and there to the emptiest unit that has room. Each advances at the pace that its neighbours
// and the contention for memory allow at the time.
double Makespan(const Sample& sample, Durations& durations);

}  // namespace lockstep::sim
