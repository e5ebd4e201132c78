#include <algorithm>
#include <cstdio>
#include <vector>

#include "common/runtime/status_macros.h"
#include "tools/bench/timing/timer.h"
#include "tools/sim/timing/model.h"

namespace lockstep::bench {
namespace {

// The sample favours the edges, where tiles may be nearly empty.
constexpr double kEdgeAllowance = 0.125;

double LeastShare(const sim::LaunchTiming& launch) {
  if (launch.sampled_workgroups == launch.workgroups) return 1;
  return kEdgeAllowance * launch.sampled_workgroups / launch.workgroups;
}

}  // namespace

std::string TimeEvidence() { return "modelled"; }

absl::StatusOr<Timing> Time(const Job& job, const Device& /*device*/, const TimerOptions& options) {
  LOCKSTEP_ASSIGN_OR_RETURN(const std::vector<sim::LaunchTiming> launches,
                            sim::ModelLaunches(options, job.launch));
  if (launches.empty()) return absl::InternalError("the job launched nothing");
  const sim::LaunchTiming& longest =
      *std::ranges::max_element(launches, {}, &sim::LaunchTiming::cycles);
  Timing timing = {.least_share = 1, .longest = longest};
  for (const sim::LaunchTiming& launch : launches) {
    timing.microseconds += launch.microseconds;
    timing.cycles += launch.cycles;
    if (!launch.is_surveyed) {
      std::fprintf(
          stderr, "warning: the workgroups of %s could not be surveyed; its time may be too long\n",
          launch.kernel.c_str());
    }
    timing.least_share = std::min(timing.least_share, LeastShare(launch));
  }
  return timing;
}

}  // namespace lockstep::bench
