#include <algorithm>
#include <cstdio>
#include <functional>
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
  TimerOptions for_job = options;
  for_job.steering_launches = job.steering_launches;
  LOCKSTEP_ASSIGN_OR_RETURN(const std::vector<sim::LaunchTiming> launches,
                            sim::ModelLaunches(for_job, job.launch));
  if (launches.empty()) return absl::InternalError("the job launched nothing");
  const sim::LaunchTiming& longest =
      *std::ranges::max_element(launches, {}, &sim::LaunchTiming::cycles);
  Timing timing = {.least_share = 1, .longest = longest};
  for (const sim::LaunchTiming& launch : launches) {
    timing.microseconds += launch.microseconds;
    timing.cycles += launch.cycles;
    std::ranges::transform(timing.sensitivities, launch.sensitivities, timing.sensitivities.begin(),
                           std::plus());
    for (const char* doubt : launch.doubts) {
      std::fprintf(stderr, "warning: the time of %s may be wrong: %s\n", launch.kernel.c_str(),
                   doubt);
    }
    timing.least_share = std::min(timing.least_share, LeastShare(launch));
  }
  return timing;
}

}  // namespace lockstep::bench
