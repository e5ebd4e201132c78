#pragma once

#include "absl/status/status.h"
#include "tools/sim/dispatch.h"

namespace lockstep::sim {

// Like RunGrid(), but also gives kAborted if tensor DMA could reach the load at which it is
// reported to deadlock, under the worst reading of that report (docs/internals/errata.md). Others'
// kernels exceed that and run, so only Lockstep's own are held to it.
absl::Status RunGridWithinTensorLoad(const Dispatch& dispatch);

}  // namespace lockstep::sim
