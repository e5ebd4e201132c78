#include "conformance/support/devices.h"

#include <hip/hip_runtime_api.h>

#include "common/runtime/status_macros.h"
#include "conformance/support/hardware.h"

namespace lockstep::conformance {

absl::StatusOr<const Device*> UseDevice(Arch arch) {
  LOCKSTEP_ASSIGN_OR_RETURN(const Device* device, FindDevice(arch));
  LOCKSTEP_RETURN_IF_ERROR(HipStatus(hipSetDevice(device->ordinal), "selecting " + device->name));
  return device;
}

std::string EvidenceOf(const Device& device) {
  return CheckIsHardware(device).ok() ? "measured" : "simulated";
}

}  // namespace lockstep::conformance
