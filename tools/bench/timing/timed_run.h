#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "absl/status/statusor.h"
#include "common/runtime/device.h"
#include "tools/bench/job/job.h"
#include "tools/bench/job/output_check.h"
#include "tools/bench/job/problem.h"
#include "tools/bench/timing/timer.h"

namespace lockstep::bench {

// What the machine code alone says.
struct KernelCounts {
  int registers = 0;
  int64_t scratch_bytes = 0;
  std::optional<double> loop_instructions_per_matrix;  // Empty without a loop that has any.
};

struct TimedRun {
  std::string contender;
  std::string kernel;
  Standing standing = Standing::kStrong;
  std::string remark;
  Timing timing;
  CheckReport check;
  KernelCounts counts;
};

// Times the contender on `device`, which must be the current one. A time counts only with a right
// answer, so a wrong one is an error. `check_budget` is that of CheckOptions.
absl::StatusOr<TimedRun> TimeAndCheck(const Contender& contender, const Problem& problem,
                                      const Device& device, const TimerOptions& options,
                                      int64_t check_budget);

}  // namespace lockstep::bench
