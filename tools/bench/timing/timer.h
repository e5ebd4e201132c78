// Times a job: with the model on the simulator, with HIP events on a GPU. The build links one of
// the two implementations.
#pragma once

#include <optional>
#include <string>

#include "absl/status/statusor.h"
#include "common/runtime/device.h"
#include "tools/bench/job/job.h"
#include "tools/sim/timing/model.h"

namespace lockstep::bench {

using TimerOptions = sim::TimingOptions;

// Of all launches of a job together.
struct Timing {
  double microseconds = 0;
  double cycles = 0;       // On a GPU the clock is not known, and these are at the peak clock.
  double least_share = 1;  // Of the output, that the workgroups which ran must have written.
  std::optional<sim::LaunchTiming> longest;  // Only from the model, as is the next.
  sim::Sensitivities sensitivities = {};

  double Megahertz() const { return cycles / microseconds; }
};

// "modelled" or "measured".
std::string TimeEvidence();

// `device` must be the current one.
absl::StatusOr<Timing> Time(const Job& job, const Device& device, const TimerOptions& options);

}  // namespace lockstep::bench
