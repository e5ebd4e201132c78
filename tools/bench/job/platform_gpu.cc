#include "tools/bench/job/platform.h"

namespace lockstep::bench {

absl::Status SetClusterShape(hipFunction_t /*function*/, const std::array<uint32_t, 3>& /*shape*/) {
  return absl::UnimplementedError("launching clusters on a GPU is not supported");
}

absl::Status Waive(hipFunction_t /*function*/, const sim::Waivers& /*waivers*/) {
  return absl::OkStatus();
}

absl::StatusOr<const Device*> UseSimulated(const sim::Device& /*product*/) {
  return absl::FailedPreconditionError("this build has no simulator");
}

}  // namespace lockstep::bench
