// Tells a GPU from whatever answers in its name.
#pragma once

#include <filesystem>

#include "absl/status/status.h"
#include "common/runtime/device.h"

namespace lockstep::conformance {

// OK only if Linux itself says that this process has the GPU driver open, and that the driver has
// a chip of the device's kind. Otherwise the message says what is missing. /proc and /sys are
// taken below `root`.
absl::Status CheckIsHardware(const Device& device, const std::filesystem::path& root = "/");

}  // namespace lockstep::conformance
