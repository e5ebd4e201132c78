#include <algorithm>

#include "common/runtime/status_macros.h"
#include "conformance/support/device_buffer.h"

namespace lockstep::conformance {

absl::Status DeviceBuffer::Repeat(std::span<const uint8_t> pattern) const {
  for (int64_t offset = 0; offset < size_; offset += std::ssize(pattern)) {
    const int64_t count = std::min<int64_t>(std::ssize(pattern), size_ - offset);
    LOCKSTEP_RETURN_IF_ERROR(Write(pattern.first(count), offset));
  }
  return absl::OkStatus();
}

}  // namespace lockstep::conformance
