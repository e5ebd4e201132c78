// The timing model, as tools use it. docs/internals/timing-model.md describes it.
#pragma once

#include <array>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "tools/sim/timing/chip.h"
#include "tools/sim/timing/constants.h"

namespace lockstep::sim {

struct TimingOptions {
  Switches switches;
  // Memory's latency and bandwidth, in cycles, depend on the clock. To compare two kernels' cycles,
  // give the second the clock of the first.
  std::optional<double> megahertz;
  // So many of the first launches write data that steers later ones, so all their workgroups run.
  int steering_launches = 0;
  bool full_replay = false;  // Of every workgroup, on the whole chip. It checks the estimate.
  bool sensitivities = false;
  bool profile = false;
  bool trace = false;
};

// How many microseconds a launch gains as the logarithm of each fitted constant grows by 1, and
// last that of the clock.
using Sensitivities = std::array<double, kFittedConstants.size() + 1>;

struct LaunchTiming : ChipTiming {
  std::string kernel;
  double microseconds = 0;
  uint64_t workgroups = 0;
  uint64_t sampled_workgroups = 0;  // Run in full. The others wrote nothing.
  std::vector<const char*> doubts;  // Why the time may be wrong.
  Sensitivities sensitivities = {};
  std::string profile;
  std::string trace;  // For Perfetto.
};

// Runs `work`, and samples and times each launch that it makes rather than run it in full.
absl::StatusOr<std::vector<LaunchTiming>> ModelLaunches(const TimingOptions& options,
                                                        const std::function<absl::Status()>& work);

}  // namespace lockstep::sim
