#include "common/runtime/status_macros.h"
#include "tools/bench/job/platform.h"
#include "tools/sim/hip/controls.h"

namespace lockstep::bench {

absl::Status SetClusterShape(hipFunction_t function, const std::array<uint32_t, 3>& shape) {
  return sim::SetClusterShape(function, shape);
}

absl::Status Waive(hipFunction_t function, const sim::Waivers& waivers) {
  return sim::Waive(function, waivers);
}

absl::StatusOr<const Device*> UseSimulated(const sim::Device& product) {
  const int ordinal = sim::OrdinalOf(product);
  LOCKSTEP_RETURN_IF_ERROR(HipStatus(hipSetDevice(ordinal), "selecting a device"));
  return DescribeDevice(ordinal);
}

}  // namespace lockstep::bench
