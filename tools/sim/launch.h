#pragma once

#include <cstdint>
#include <span>

#include "absl/status/status.h"
#include "tools/sim/cluster.h"
#include "tools/sim/dispatch.h"

namespace lockstep::sim {

// How many workgroups of the launch one compute unit holds at a time; 0 if not even one fits.
int Occupancy(const Dispatch& dispatch);

// Runs the whole grid on all cores. A broken rule gives kAborted with its diagnosis, from the first
// workgroup that breaks one.
absl::Status RunGrid(const Dispatch& dispatch, const RunOptions& options = {});

// Runs only some clusters, given by their places in the grid.
absl::Status RunClusters(const Dispatch& dispatch, const RunOptions& options,
                         std::span<const uint64_t> clusters, const ObserverSource& observers);

}  // namespace lockstep::sim
