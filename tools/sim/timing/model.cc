#include "tools/sim/timing/model.h"

#include "tools/sim/hip/controls.h"
#include "tools/sim/timing/profile.h"

namespace lockstep::sim {
namespace {

LaunchTiming Time(const Dispatch& dispatch, const Sample& sample, const TimingOptions& options) {
  std::vector<IssueEvent> events;
  LaunchTiming timing = {TimeChip(sample, MemoryTimingOf(*dispatch.device), options.megahertz,
                                  options.profile || options.trace ? &events : nullptr)};
  timing.kernel = dispatch.kernel->name;
  timing.microseconds = timing.cycles / timing.megahertz;
  timing.workgroups = sample.workgroups;
  timing.sampled_workgroups = sample.traces.size();
  timing.is_surveyed = !sample.work.empty() && sample.reuse.is_whole;
  if (options.profile) timing.profile = FormatProfile(dispatch, sample, timing, events);
  if (options.trace) timing.trace = FormatTimeline(dispatch, sample, timing, events);
  return timing;
}

}  // namespace

absl::StatusOr<std::vector<LaunchTiming>> ModelLaunches(const TimingOptions& options,
                                                        const std::function<absl::Status()>& work) {
  std::vector<LaunchTiming> timings;
  absl::Status status;
  const ScopedLauncher launcher([&](const Dispatch& dispatch) {
    const absl::StatusOr<Sample> sample = TakeSample(dispatch, options.switches);
    if (sample.ok()) timings.push_back(Time(dispatch, *sample, options));
    status.Update(sample.status());
    return absl::OkStatus();
  });
  const absl::Status outcome = work();
  status.Update(outcome);
  if (!status.ok()) return status;
  return timings;
}

}  // namespace lockstep::sim
