// The flags that the bench's commands share.
#pragma once

#include <vector>

#include "absl/status/statusor.h"
#include "common/runtime/device.h"
#include "tools/base/command.h"
#include "tools/bench/timing/timer.h"

namespace lockstep::bench {

// A device of the chip that --arch names, or else one of each chip that is present. Never empty.
absl::StatusOr<std::vector<const Device*>> ChosenDevices(const base::Arguments& arguments);

base::Flag FlipFlag();

absl::StatusOr<sim::Switches> SwitchesFrom(const base::Arguments& arguments);

// From --flip, --full-replay, --profile and --trace.
absl::StatusOr<TimerOptions> TimerOptionsFrom(const base::Arguments& arguments);

}  // namespace lockstep::bench
