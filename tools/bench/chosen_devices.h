#pragma once

#include <vector>

#include "absl/status/statusor.h"
#include "common/device.h"
#include "tools/cli/command.h"

namespace lockstep::bench {

// A device of the chip that --arch names, or else one of each chip that is present. Never empty.
absl::StatusOr<std::vector<const Device*>> ChosenDevices(const cli::Arguments& arguments);

}  // namespace lockstep::bench
