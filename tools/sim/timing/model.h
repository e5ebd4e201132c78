// The timing model, as tools use it. docs/internals/timing-model.md describes it.
#pragma once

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
  bool profile = false;
  bool trace = false;
};

struct LaunchTiming : ChipTiming {
  std::string kernel;
  double microseconds = 0;
  uint64_t workgroups = 0;
  uint64_t sampled_workgroups = 0;  // Run in full. The others wrote nothing.
  bool is_surveyed = true;          // If not, the time is likely too long.
  std::string profile;
  std::string trace;  // For Perfetto.
};

// Runs `work`, and samples and times each launch that it makes rather than run it in full.
absl::StatusOr<std::vector<LaunchTiming>> ModelLaunches(const TimingOptions& options,
                                                        const std::function<absl::Status()>& work);

}  // namespace lockstep::sim
