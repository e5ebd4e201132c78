#include "lockstep.h"

#include <hip/hip_runtime_api.h>

#include <array>
#include <cstddef>
#include <string>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "common/runtime/arch.h"
#include "common/runtime/device.h"
#include "common/runtime/entry_points.h"
#include "common/runtime/status_macros.h"

namespace lockstep {

#define LOCKSTEP_DECLARE_CHIP(chip, list) \
  namespace chip {                        \
  LOCKSTEP_DECLARE_ENTRY_POINTS(list)     \
  }
LOCKSTEP_CHIPS(LOCKSTEP_DECLARE_CHIP, ALL)

namespace {

std::string SupportedChips() {
  std::string text;
  for (const Arch arch : kArchs) {
    if (!text.empty()) text += arch == kArchs.back() ? " and " : ", ";
    text += ArchName(arch);
    if (arch == Arch::kGfx1250) text += " (B0 stepping)";
  }
  return text;
}

// Takes one function per chip, in the order of Arch.
template <typename Function>
absl::StatusOr<Function*> ForCurrentDevice(const std::array<Function*, kArchs.size()>& functions) {
  int count = 0;
  const hipError_t error = hipGetDeviceCount(&count);
  if (error == hipErrorNoDevice || (error == hipSuccess && count == 0)) {
    return absl::FailedPreconditionError("no AMD GPU was found");
  }
  int ordinal = 0;
  LOCKSTEP_RETURN_IF_ERROR(HipStatus(hipGetDevice(&ordinal), "finding the current device"));
  LOCKSTEP_ASSIGN_OR_RETURN(const Device* device, DescribeDevice(ordinal));
  if (!device->arch.has_value()) {
    return absl::FailedPreconditionError(absl::StrCat("the current device ", ordinal, " is a ",
                                                      device->target, " (", device->name,
                                                      "); Lockstep runs on ", SupportedChips()));
  }
  return functions.at(static_cast<size_t>(*device->arch));
}

template <typename Function, typename... Args>
auto CallForCurrentDevice(const std::array<Function*, kArchs.size()>& functions,
                          const Args&... args) -> decltype(functions[0](args...)) {
  LOCKSTEP_ASSIGN_OR_RETURN(Function* const function, ForCurrentDevice(functions));
  return function(args...);
}

}  // namespace

#define LOCKSTEP_OF_CHIP(chip, Function) chip::Function,
#define LOCKSTEP_ENQUEUE(Name, name)                                                               \
  absl::Status Name(const Name##Args& args, hipStream_t stream) {                                  \
    return CallForCurrentDevice(std::array{LOCKSTEP_CHIPS(LOCKSTEP_OF_CHIP, Name)}, args, stream); \
  }
#define LOCKSTEP_QUERY(Name, name)                                                                \
  absl::StatusOr<KernelPlan> Query##Name(const Name##Args& args) {                                \
    return CallForCurrentDevice(std::array{LOCKSTEP_CHIPS(LOCKSTEP_OF_CHIP, Query##Name)}, args); \
  }
LOCKSTEP_ALL_ENTRY_POINTS(LOCKSTEP_ENQUEUE, LOCKSTEP_QUERY, LOCKSTEP_SKIP_ENTRY_POINT)

}  // namespace lockstep
