// Small problems on which to run Triton's kernels in full.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "tools/bench/job/output_check.h"
#include "tools/bench/peers/triton/manifest.h"
#include "tools/bench/peers/triton/set.h"

namespace lockstep::bench {

struct TritonTrial {
  std::string label;
  std::function<absl::StatusOr<CheckReport>()> run;  // On the current device.
};

// Several workgroups, several passes of the main loop, and ragged edges where the kernel allows.
// A package's kernel is bound to its calls, so only that of the quick set has a trial.
absl::StatusOr<std::vector<TritonTrial>> TritonTrials(const TritonSet& set,
                                                      const TritonKernel& kernel);

}  // namespace lockstep::bench
