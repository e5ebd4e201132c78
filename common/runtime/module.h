#pragma once

#include <hip/hip_runtime_api.h>

#include <cstddef>
#include <cstdint>
#include <map>
#include <mutex>
#include <string_view>
#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "common/runtime/device.h"

namespace lockstep {

struct Launch {
  std::string_view kernel;  // Must outlive the module, as a literal does.
  int64_t workgroups = 0;
  int threads = 0;
  int lds_bytes = 0;  // What the kernel declares.
};

// An embedded code object. Each device loads it on first use and keeps it. Thread-safe.
class Module {
 public:
  explicit Module(std::string_view image) : image_(image) {}

  // Enqueues a kernel whose arguments are the bytes of `params`. `device` must be the current one.
  template <typename Params>
  absl::Status Run(const Device& device, const Launch& launch, Params params, hipStream_t stream) {
    return RunWithBytes(device, launch, &params, sizeof(params), stream);
  }

  // For a call of several launches, which must not fail after its first.
  absl::Status Load(const Device& device, std::string_view kernel) {
    return Function(device, kernel).status();
  }

 private:
  absl::Status RunWithBytes(const Device& device, const Launch& launch, void* params, size_t size,
                            hipStream_t stream);
  absl::StatusOr<hipFunction_t> Function(const Device& device, std::string_view kernel);

  std::string_view image_;
  std::mutex mutex_;
  std::map<int, hipModule_t> modules_;
  std::map<std::pair<int, std::string_view>, hipFunction_t> functions_;
};

// OK unless the device is a real gfx1250, and the kernel's code lacks the start that it needs.
absl::Status CheckKernelEntry(const Device& device, std::string_view image,
                              std::string_view kernel);

// OK if the device can run our kernels, in a launch of that size.
absl::Status CheckLaunch(const Device& device, const Launch& launch);

}  // namespace lockstep
