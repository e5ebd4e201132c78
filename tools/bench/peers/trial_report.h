// What the commands that check outside kernels print.
#pragma once

#include <string>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "tools/bench/job/output_check.h"
#include "tools/sim/waivers.h"

namespace lockstep::bench {

// Such as " (waived: wait states)", or empty.
std::string WaiverNote(const sim::Waivers& waivers);

// Returns whether the trial passed.
bool PrintTrial(const std::string& label, const absl::StatusOr<CheckReport>& report);

// An error unless all kernels were right.
absl::Status PrintVerdict(int right, int tried, const std::string& evidence);

}  // namespace lockstep::bench
