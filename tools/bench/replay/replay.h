#pragma once

#include <vector>

#include "tools/bench/replay/thread_trace.h"
#include "tools/sim/timing/constants.h"

namespace lockstep::bench {

// The same steps with the model's cycles. A trace has no addresses, so LDS has no conflicts here,
// and each access of memory takes as long as the trace shows.
std::vector<TracedUnit> Replay(const ThreadTrace& trace, const sim::Switches& switches);

}  // namespace lockstep::bench
