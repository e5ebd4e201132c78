// Identifies devices, and turns the HIP runtime's errors into statuses.
#pragma once

#include <hip/hip_runtime_api.h>

#include <optional>
#include <string>
#include <string_view>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "common/runtime/arch.h"

namespace lockstep {

struct Device {
  int ordinal = 0;
  std::string name;          // Such as "AMD Instinct MI300X".
  std::string target;        // Such as "gfx942", without the runtime's feature suffix.
  std::optional<Arch> arch;  // Empty for a chip that has no package.
  int compute_units = 0;
  int lds_bytes = 0;  // The most that one workgroup may use.

  bool IsSimulated() const { return name.starts_with("Simulated "); }
};

// OK for hipSuccess. Otherwise the message is `action` followed by the runtime's own text.
absl::Status HipStatus(hipError_t error, std::string_view action);

// The runtime is asked once per device; the result lives as long as the program.
absl::StatusOr<const Device*> DescribeDevice(int ordinal);

// The first device of that kind. The error lists the devices that there are.
absl::StatusOr<const Device*> FindDevice(Arch arch);

// The calling thread's current device, provided that it is of that kind.
absl::StatusOr<const Device*> RequireCurrentDevice(Arch arch);

}  // namespace lockstep
