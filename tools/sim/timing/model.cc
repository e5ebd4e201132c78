#include "tools/sim/timing/model.h"

#include <cmath>

#include "absl/strings/str_cat.h"
#include "tools/sim/hip/controls.h"
#include "tools/sim/launch.h"
#include "tools/sim/timing/full_replay.h"
#include "tools/sim/timing/profile.h"

namespace lockstep::sim {
namespace {

Sensitivities SensitivitiesOf(const Sample& sample, const LaunchTiming& timing) {
  constexpr double kStep = 1.2;
  const Fitted& fitted = FittedFor(sample.device->arch);
  const auto slope = [&](const Fitted& constants, double megahertz) {
    const double cycles =
        TimeChip(sample, MemoryTimingOf(*sample.device, constants), megahertz, nullptr).cycles;
    return ((cycles / megahertz) - timing.microseconds) / std::log(kStep);
  };
  Sensitivities slopes = {};
  for (size_t i = 0; const auto& [name, constant] : kFittedConstants) {
    Fitted larger = fitted;
    larger.*constant *= kStep;
    // The launch cost just adds, which saves a replay.
    slopes[i++] =
        constant == &Fitted::launch_ns ? fitted.launch_ns / 1000 : slope(larger, timing.megahertz);
  }
  slopes.back() = slope(fitted, kStep * timing.megahertz);
  return slopes;
}

// All traces of a full replay lie in memory at once.
absl::Status CheckFitsInFull(const Dispatch& dispatch, const Sample& sample) {
  constexpr uint64_t kMostWorkgroups = 1 << 14;
  constexpr int64_t kMostInstructions = 1 << 27;
  double instructions = 0;
  for (const Census::Cohort& cohort : sample.census.cohorts)
    instructions += cohort.workgroups * cohort.path.Instructions() * dispatch.WavesPerWorkgroup();
  if (sample.workgroups <= kMostWorkgroups && instructions <= kMostInstructions)
    return absl::OkStatus();
  return absl::InvalidArgumentError(
      absl::StrCat("a full replay takes at most ", kMostWorkgroups, " workgroups and ",
                   kMostInstructions, " instructions, but ", dispatch.kernel->name, " has ",
                   sample.workgroups, " and about ", std::llround(instructions)));
}

absl::StatusOr<LaunchTiming> Time(const Dispatch& dispatch, const TimingOptions& options,
                                  bool steers) {
  const bool runs_in_full = options.full_replay || steers;
  const absl::StatusOr<Sample> sample = TakeSample(dispatch, options.switches, runs_in_full);
  if (!sample.ok()) return sample.status();
  const MemoryTiming memory = MemoryTimingOf(*dispatch.device);
  std::vector<IssueEvent> events;
  LaunchTiming timing = {TimeChip(*sample, memory, options.megahertz,
                                  options.profile || options.trace ? &events : nullptr)};
  timing.kernel = dispatch.kernel->name;
  timing.workgroups = sample->workgroups;
  timing.sampled_workgroups = sample->specimens.size();
  timing.doubts = sample->doubts;
  if (options.full_replay) {
    if (absl::Status status = CheckFitsInFull(dispatch, *sample); !status.ok()) return status;
    const absl::StatusOr<double> cycles = ReplayInFull(
        dispatch, options.switches, MemoryCycles(*dispatch.device, memory, timing.megahertz));
    if (!cycles.ok()) return cycles.status();
    timing.cycles = timing.launch_cycles + *cycles;
  } else if (steers) {
    if (absl::Status status = RunGrid(dispatch); !status.ok()) return status;
  }
  timing.microseconds = timing.cycles / timing.megahertz;
  if (options.sensitivities) timing.sensitivities = SensitivitiesOf(*sample, timing);
  if (options.profile) timing.profile = FormatProfile(dispatch, *sample, timing, events);
  if (options.trace) timing.trace = FormatTimeline(dispatch, *sample, timing, events);
  if (runs_in_full) timing.sampled_workgroups = timing.workgroups;
  return timing;
}

}  // namespace

absl::StatusOr<std::vector<LaunchTiming>> ModelLaunches(const TimingOptions& options,
                                                        const std::function<absl::Status()>& work) {
  std::vector<LaunchTiming> timings;
  absl::Status status;
  const ScopedLauncher launcher([&](const Dispatch& dispatch) {
    absl::StatusOr<LaunchTiming> timing =
        Time(dispatch, options, std::ssize(timings) < options.steering_launches);
    status.Update(timing.status());
    if (timing.ok()) timings.push_back(*std::move(timing));
    return absl::OkStatus();
  });
  const absl::Status outcome = work();
  status.Update(outcome);
  if (!status.ok()) return status;
  return timings;
}

}  // namespace lockstep::sim
