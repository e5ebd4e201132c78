#include <algorithm>

#include "common/status_macros.h"
#include "tools/bench/platform.h"

namespace lockstep::bench {

absl::Status FillRepeating(const conformance::DeviceBuffer& buffer,
                           std::span<const uint8_t> pattern) {
  for (int64_t offset = 0; offset < buffer.size(); offset += std::ssize(pattern)) {
    const int64_t count = std::min<int64_t>(std::ssize(pattern), buffer.size() - offset);
    LOCKSTEP_RETURN_IF_ERROR(buffer.Write(pattern.first(count), offset));
  }
  return absl::OkStatus();
}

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
