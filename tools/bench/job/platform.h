// What differs between the simulator and a GPU. The build links one of two implementations.
#pragma once

#include <hip/hip_runtime_api.h>

#include <array>
#include <cstdint>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "common/runtime/device.h"
#include "tools/sim/device.h"
#include "tools/sim/waivers.h"

namespace lockstep::bench {

// Later launches of the function run in clusters of that many workgroups.
absl::Status SetClusterShape(hipFunction_t function, const std::array<uint32_t, 3>& shape);

// Later launches of the function may break those of the simulator's rules.
absl::Status Waive(hipFunction_t function, const sim::Waivers& waivers);

// Makes a simulated device of that kind the current one, be it among the default devices or not.
absl::StatusOr<const Device*> UseSimulated(const sim::Device& product);

}  // namespace lockstep::bench
