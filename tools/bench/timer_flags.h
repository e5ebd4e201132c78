// The flags that the commands which time kernels share.
#pragma once

#include "absl/status/statusor.h"
#include "tools/bench/timer.h"
#include "tools/cli/command.h"

namespace lockstep::bench {

cli::Flag FlipFlag();

// From --flip, --profile and --trace.
absl::StatusOr<TimerOptions> TimerOptionsFrom(const cli::Arguments& arguments);

}  // namespace lockstep::bench
