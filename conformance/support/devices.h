#pragma once

#include <string>

#include "absl/status/statusor.h"
#include "common/runtime/arch.h"
#include "common/runtime/device.h"

namespace lockstep::conformance {

// Makes the first device of that kind the current one.
absl::StatusOr<const Device*> UseDevice(Arch arch);

// How values from that device were obtained: "simulated" or "measured".
std::string EvidenceOf(const Device& device);

}  // namespace lockstep::conformance
