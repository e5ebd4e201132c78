// The slow way to a launch's time, against which the estimate from a sample is checked.
#pragma once

#include "absl/status/statusor.h"
#include "tools/sim/dispatch.h"
#include "tools/sim/timing/memory_share.h"

namespace lockstep::sim {

// Runs every workgroup, and replays all of them together: each compute unit on its own, with an L2
// for each XCD and queues for the bandwidths. Returns the cycles from the first start to the last
// end.
absl::StatusOr<double> ReplayInFull(const Dispatch& dispatch, const Switches& switches,
                                    const MemoryCycles& memory);

}  // namespace lockstep::sim
