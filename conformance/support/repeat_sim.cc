#include "conformance/support/device_buffer.h"
#include "tools/sim/hip/controls.h"

namespace lockstep::conformance {

absl::Status DeviceBuffer::Repeat(std::span<const uint8_t> pattern) const {
  return sim::FillRepeating(data(), pattern);
}

}  // namespace lockstep::conformance
