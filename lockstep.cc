#include "lockstep.h"

#include <hip/hip_runtime_api.h>

#include <array>
#include <cstddef>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "common/device.h"
#include "common/status_macros.h"
#include "gfx1250/gemm.h"
#include "gfx942/gemm.h"
#include "gfx950/gemm.h"

namespace lockstep {
namespace {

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
    return absl::FailedPreconditionError(
        absl::StrCat("the current device ", ordinal, " is a ", device->target, " (", device->name,
                     "); Lockstep runs on gfx942, gfx950 and gfx1250"));
  }
  return functions.at(static_cast<size_t>(*device->arch));
}

}  // namespace

absl::Status Gemm(const GemmArgs& args, hipStream_t stream) {
  LOCKSTEP_ASSIGN_OR_RETURN(
      const auto gemm, ForCurrentDevice(std::array{gfx942::Gemm, gfx950::Gemm, gfx1250::Gemm}));
  return gemm(args, stream);
}

absl::StatusOr<KernelPlan> QueryGemm(const GemmArgs& args) {
  LOCKSTEP_ASSIGN_OR_RETURN(
      const auto query,
      ForCurrentDevice(std::array{gfx942::QueryGemm, gfx950::QueryGemm, gfx1250::QueryGemm}));
  return query(args);
}

}  // namespace lockstep
