// Small problems on which to run Triton's kernels in full.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "tools/bench/job/output_check.h"
#include "tools/bench/peers/triton/manifest.h"

namespace lockstep::bench {

struct TritonTrial {
  std::string label;
  std::function<absl::StatusOr<CheckReport>()> run;  // On the current device.
};

// Several workgroups, several passes of the main loop, and ragged edges where the kernel allows.
absl::StatusOr<std::vector<TritonTrial>> TritonTrials(const TritonKernel& kernel,
                                                      const std::string& image);

}  // namespace lockstep::bench
