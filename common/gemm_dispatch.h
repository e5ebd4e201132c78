// The host side of GEMM for any chip: validation, choice of kernel and launch.
#pragma once

#include <hip/hip_runtime_api.h>

#include <span>
#include <string_view>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "common/arch.h"
#include "common/gemm.h"
#include "common/gemm_config.h"
#include "common/module.h"
#include "common/operator.h"

namespace lockstep {

// Checks everything that does not depend on the chip. Null pointers pass.
absl::Status ValidateGemm(const GemmArgs& args);

// Whether `kernel` computes these valid arguments correctly.
bool Serves(const GemmKernel& kernel, const GemmArgs& args);

// The kernel expected to finish first on a chip with that many compute units.
absl::StatusOr<const GemmKernel*> SelectGemmKernel(std::span<const GemmKernel> kernels,
                                                   const GemmArgs& args, int compute_units);

// One chip's GEMM kernels.
class GemmDispatcher {
 public:
  GemmDispatcher(Arch arch, std::span<const GemmKernel> kernels, std::string_view code_object)
      : arch_(arch), kernels_(kernels), module_(code_object) {}

  std::span<const GemmKernel> kernels() const { return kernels_; }

  absl::StatusOr<KernelPlan> Query(const GemmArgs& args) const;
  absl::Status Run(const GemmArgs& args, hipStream_t stream);
  // Runs one of kernels(), so that tests reach a large tile with a small problem. Fails unless
  // the kernel serves the arguments.
  absl::Status RunKernel(const GemmKernel& kernel, const GemmArgs& args, hipStream_t stream);

 private:
  absl::Status RunBestOf(std::span<const GemmKernel> candidates, const GemmArgs& args,
                         hipStream_t stream);

  Arch arch_;
  std::span<const GemmKernel> kernels_;
  Module module_;
};

}  // namespace lockstep
