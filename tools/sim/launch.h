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
absl::Status RunGrid(const Dispatch& dispatch, const RunOptions& options = {},
                     const ObserverSource& observers = nullptr);

// Runs only the workgroups with these numbers, each on its own.
absl::Status RunSample(const Dispatch& dispatch, RunOptions options,
                       std::span<const uint64_t> workgroups, const ObserverSource& observers);

}  // namespace lockstep::sim
