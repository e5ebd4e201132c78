// The host side of the gated delta net for any chip: choice of kernel and launch.
#pragma once

#include <hip/hip_runtime_api.h>

#include <cstdint>
#include <span>
#include <string_view>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "common/gdn.h"
#include "common/operator.h"
#include "common/ops/gdn/config.h"
#include "common/runtime/arch.h"
#include "common/runtime/module.h"

namespace lockstep {

// The kernel expected to finish a valid batch first on that many compute units. `value_slice` is
// that of the arguments.
const gdn::Kernel& SelectGdnKernel(std::span<const gdn::Kernel> kernels, gdn::Variant variant,
                                   const GdnBatch& batch, int64_t value_slice, int compute_units);

// One chip's kernels.
class GdnDispatcher {
 public:
  GdnDispatcher(Arch arch, std::span<const gdn::Kernel> kernels, std::string_view code,
                std::string_view reproducible_code)
      : arch_(arch), kernels_(kernels), module_(code), reproducible_(reproducible_code) {}

  std::span<const gdn::Kernel> kernels() const { return kernels_; }

  absl::StatusOr<KernelPlan> Query(const GdnArgs& args) const;
  absl::StatusOr<KernelPlan> Query(const GdnScanArgs& args) const;
  absl::Status Run(const GdnArgs& args, hipStream_t stream);
  absl::Status Run(const GdnScanArgs& args, hipStream_t stream);

 private:
  Arch arch_;
  std::span<const gdn::Kernel> kernels_;
  Module module_;
  Module reproducible_;
};

LOCKSTEP_CHIPS(LOCKSTEP_DECLARE_DISPATCHER, GdnDispatcher)

}  // namespace lockstep
