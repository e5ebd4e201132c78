#include "common/runtime/module.h"

#include <hip/hip_runtime_api.h>

#include <cstddef>
#include <cstdint>
#include <limits>
#include <mutex>
#include <string>
#include <string_view>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "common/runtime/arch.h"
#include "common/runtime/device.h"
#include "common/runtime/kernel_entry.h"

namespace lockstep {

absl::Status CheckKernelEntry(const Device& device, std::string_view image,
                              std::string_view kernel) {
  if (device.arch != Arch::kGfx1250 || device.IsSimulated() ||
      HasEntryWorkaround(KernelCode(image, kernel))) {
    return absl::OkStatus();
  }
  return absl::FailedPreconditionError(absl::StrCat(
      std::string(kernel),
      " does not start with the workaround that gfx1250 GPUs need; build it with clang 23.1.3"));
}

absl::Status CheckLaunch(const Device& device, const Launch& launch) {
  if (launch.lds_bytes > device.lds_bytes) {
    return absl::FailedPreconditionError(absl::StrCat(std::string(launch.kernel), " needs ",
                                                      launch.lds_bytes, " bytes of LDS, but ",
                                                      device.name, " offers ", device.lds_bytes));
  }
  // The dispatch packet counts threads in 32 bits.
  const int64_t most = std::numeric_limits<uint32_t>::max() / launch.threads;
  if (launch.workgroups > most) {
    return absl::InvalidArgumentError(absl::StrCat("the problem needs ", launch.workgroups,
                                                   " workgroups; one launch holds at most ", most));
  }
  return absl::OkStatus();
}

absl::StatusOr<hipFunction_t> Module::Function(const Device& device, std::string_view kernel) {
  const int ordinal = device.ordinal;
  const std::scoped_lock lock(mutex_);
  hipFunction_t& function = functions_[{ordinal, kernel}];
  if (function != nullptr) return function;

  hipModule_t& module = modules_[ordinal];
  if (module == nullptr) {
    // Loading enqueues nothing, so a first call may be made while a stream is being captured.
    hipModule_t loaded = nullptr;
    const hipError_t error = hipModuleLoadData(&loaded, image_.data());
    if (error != hipSuccess) return HipStatus(error, "loading kernels");
    module = loaded;
  }
  const std::string name(kernel);
  hipFunction_t found = nullptr;
  const hipError_t error = hipModuleGetFunction(&found, module, name.c_str());
  if (error != hipSuccess) return HipStatus(error, "looking up " + name);
  if (absl::Status status = CheckKernelEntry(device, image_, kernel); !status.ok()) return status;
  function = found;
  return function;
}

absl::Status Module::RunWithBytes(const Device& device, const Launch& launch, void* params,
                                  size_t size, hipStream_t stream) {
  if (launch.workgroups == 0) return absl::OkStatus();  // The runtime refuses an empty grid.
  if (absl::Status status = CheckLaunch(device, launch); !status.ok()) return status;
  const absl::StatusOr<hipFunction_t> function = Function(device, launch.kernel);
  if (!function.ok()) return function.status();
  // As one buffer, so that a kernel may declare those bytes as several arguments.
  void* buffer[] = {HIP_LAUNCH_PARAM_BUFFER_POINTER, params, HIP_LAUNCH_PARAM_BUFFER_SIZE, &size,
                    HIP_LAUNCH_PARAM_END};
  const hipError_t error =
      hipModuleLaunchKernel(*function, static_cast<unsigned>(launch.workgroups), 1, 1,
                            launch.threads, 1, 1, /*sharedMemBytes=*/0, stream, nullptr, buffer);
  // The function is this device's, so the stream is at fault. ROCm 6 and 7 differ in the code.
  if (error == hipErrorInvalidDevice || error == hipErrorInvalidHandle ||
      error == hipErrorContextIsDestroyed) {
    return absl::InvalidArgumentError(
        absl::StrCat("the stream is not one of the current device ", device.ordinal));
  }
  if (error != hipSuccess) return HipStatus(error, "launching " + std::string(launch.kernel));
  return absl::OkStatus();
}

}  // namespace lockstep
