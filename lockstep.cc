#include "lockstep.h"

#include <hip/hip_runtime_api.h>

#include <array>
#include <cstddef>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "common/device.h"
#include "common/status_macros.h"
#include "gfx1250/gdn.h"
#include "gfx1250/gemm.h"
#include "gfx1250/mha.h"
#include "gfx1250/prefill.h"
#include "gfx1250/tile_copy.h"
#include "gfx942/gdn.h"
#include "gfx942/gemm.h"
#include "gfx942/mha.h"
#include "gfx942/prefill.h"
#include "gfx942/tile_copy.h"
#include "gfx950/gdn.h"
#include "gfx950/gemm.h"
#include "gfx950/mha.h"
#include "gfx950/prefill.h"
#include "gfx950/tile_copy.h"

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
                     "); Lockstep runs on gfx942, gfx950 and gfx1250 (B0 stepping)"));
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

absl::Status TileCopy(const TileCopyArgs& args, hipStream_t stream) {
  return CallForCurrentDevice(std::array{gfx942::TileCopy, gfx950::TileCopy, gfx1250::TileCopy},
                              args, stream);
}

absl::StatusOr<KernelPlan> QueryTileCopy(const TileCopyArgs& args) {
  return CallForCurrentDevice(
      std::array{gfx942::QueryTileCopy, gfx950::QueryTileCopy, gfx1250::QueryTileCopy}, args);
}

absl::Status Gemm(const GemmArgs& args, hipStream_t stream) {
  return CallForCurrentDevice(std::array{gfx942::Gemm, gfx950::Gemm, gfx1250::Gemm}, args, stream);
}

absl::StatusOr<KernelPlan> QueryGemm(const GemmArgs& args) {
  return CallForCurrentDevice(std::array{gfx942::QueryGemm, gfx950::QueryGemm, gfx1250::QueryGemm},
                              args);
}

absl::Status Preshuffle(const PreshuffleArgs& args, hipStream_t stream) {
  return CallForCurrentDevice(
      std::array{gfx942::Preshuffle, gfx950::Preshuffle, gfx1250::Preshuffle}, args, stream);
}

absl::Status Prefill(const PrefillArgs& args, hipStream_t stream) {
  return CallForCurrentDevice(std::array{gfx942::Prefill, gfx950::Prefill, gfx1250::Prefill}, args,
                              stream);
}

absl::StatusOr<KernelPlan> QueryPrefill(const PrefillArgs& args) {
  return CallForCurrentDevice(
      std::array{gfx942::QueryPrefill, gfx950::QueryPrefill, gfx1250::QueryPrefill}, args);
}

absl::Status MergeAttention(const MergeAttentionArgs& args, hipStream_t stream) {
  return CallForCurrentDevice(
      std::array{gfx942::MergeAttention, gfx950::MergeAttention, gfx1250::MergeAttention}, args,
      stream);
}

absl::Status Mha(const MhaArgs& args, hipStream_t stream) {
  return CallForCurrentDevice(std::array{gfx942::Mha, gfx950::Mha, gfx1250::Mha}, args, stream);
}

absl::StatusOr<KernelPlan> QueryMha(const MhaArgs& args) {
  return CallForCurrentDevice(std::array{gfx942::QueryMha, gfx950::QueryMha, gfx1250::QueryMha},
                              args);
}

absl::Status Gdn(const GdnArgs& args, hipStream_t stream) {
  return CallForCurrentDevice(std::array{gfx942::Gdn, gfx950::Gdn, gfx1250::Gdn}, args, stream);
}

absl::StatusOr<KernelPlan> QueryGdn(const GdnArgs& args) {
  return CallForCurrentDevice(std::array{gfx942::QueryGdn, gfx950::QueryGdn, gfx1250::QueryGdn},
                              args);
}

absl::Status GdnScan(const GdnScanArgs& args, hipStream_t stream) {
  return CallForCurrentDevice(std::array{gfx942::GdnScan, gfx950::GdnScan, gfx1250::GdnScan}, args,
                              stream);
}

absl::StatusOr<KernelPlan> QueryGdnScan(const GdnScanArgs& args) {
  return CallForCurrentDevice(
      std::array{gfx942::QueryGdnScan, gfx950::QueryGdnScan, gfx1250::QueryGdnScan}, args);
}

}  // namespace lockstep
