#include "common/runtime/device.h"

#include <hip/hip_runtime_api.h>

#include <map>
#include <mutex>
#include <string>
#include <string_view>
#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "common/runtime/arch.h"

namespace lockstep {
namespace {

absl::StatusOr<int> CountDevices(Arch wanted) {
  int count = 0;
  const hipError_t error = hipGetDeviceCount(&count);
  if (error == hipErrorNoDevice || (error == hipSuccess && count == 0)) {
    return absl::FailedPreconditionError(absl::StrCat("no AMD GPU was found; this call needs a ",
                                                      std::string(ArchName(wanted)), " device"));
  }
  if (error != hipSuccess) return HipStatus(error, "counting GPUs");
  return count;
}

absl::StatusOr<Device> AskRuntime(int ordinal) {
  hipDeviceProp_t properties{};
  if (const hipError_t error = hipGetDeviceProperties(&properties, ordinal); error != hipSuccess) {
    return HipStatus(error, absl::StrCat("reading the properties of device ", ordinal));
  }
  const std::string_view target = properties.gcnArchName;
  Device device = {.ordinal = ordinal,
                   .name = properties.name,
                   .target = std::string(target.substr(0, target.find(':'))),
                   .compute_units = properties.multiProcessorCount,
                   .lds_bytes = static_cast<int>(properties.sharedMemPerBlock)};
  // Newer runtimes rename that stepping, and older ones tell it only by its revision.
  if (device.target == "gfx1250-strict" ||
      (device.target == "gfx1250" && properties.asicRevision == 0)) {
    device.target = "gfx1250 of the A0 stepping";
  }
  for (const Arch arch : kArchs) {
    if (device.target == ArchName(arch)) device.arch = arch;
  }
  return device;
}

std::string Summary(const Device& device) {
  return absl::StrCat("device ", device.ordinal, " is a ", device.target, " (", device.name, ")");
}

}  // namespace

absl::Status HipStatus(hipError_t error, std::string_view action) {
  if (error == hipSuccess) return absl::OkStatus();
  absl::StatusCode code = absl::StatusCode::kInternal;
  if (error == hipErrorOutOfMemory) code = absl::StatusCode::kResourceExhausted;
  if (error == hipErrorNoDevice || error == hipErrorNoBinaryForGpu) {
    code = absl::StatusCode::kFailedPrecondition;
  }
  return {code, absl::StrCat(std::string(action), ": ", hipGetErrorString(error))};
}

absl::StatusOr<const Device*> DescribeDevice(int ordinal) {
  static std::mutex mutex;
  // Never destroyed, so that calls from other static destructors stay safe.
  static auto* const devices = new std::map<int, Device>;
  const std::scoped_lock lock(mutex);
  if (const auto known = devices->find(ordinal); known != devices->end()) return &known->second;
  absl::StatusOr<Device> device = AskRuntime(ordinal);
  if (!device.ok()) return device.status();
  return &devices->emplace(ordinal, *std::move(device)).first->second;
}

absl::StatusOr<const Device*> FindDevice(Arch arch) {
  const absl::StatusOr<int> count = CountDevices(arch);
  if (!count.ok()) return count.status();
  std::string others;
  for (int ordinal = 0; ordinal < *count; ++ordinal) {
    absl::StatusOr<const Device*> device = DescribeDevice(ordinal);
    if (!device.ok() || (*device)->arch == arch) return device;
    absl::StrAppend(&others, ordinal == 0 ? "" : ", ", Summary(**device));
  }
  return absl::FailedPreconditionError(
      absl::StrCat("no ", std::string(ArchName(arch)), " GPU was found: ", others));
}

absl::StatusOr<const Device*> RequireCurrentDevice(Arch arch) {
  if (const absl::StatusOr<int> count = CountDevices(arch); !count.ok()) return count.status();
  int ordinal = 0;
  if (const hipError_t error = hipGetDevice(&ordinal); error != hipSuccess) {
    return HipStatus(error, "finding the current device");
  }
  absl::StatusOr<const Device*> device = DescribeDevice(ordinal);
  if (!device.ok() || (*device)->arch == arch) return device;
  return absl::FailedPreconditionError(absl::StrCat("this call needs a ",
                                                    std::string(ArchName(arch)),
                                                    " GPU, but the current ", Summary(**device)));
}

}  // namespace lockstep
