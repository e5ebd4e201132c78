// The host side of GEMM for any chip.
#pragma once

#include <hip/hip_runtime_api.h>

#include <array>
#include <cstdint>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "common/gemm.h"
#include "common/operator.h"
#include "common/ops/gemm/choices.h"
#include "common/ops/gemm/config.h"
#include "common/ops/gemm/plan.h"
#include "common/ops/gemm/reproducible/config.h"
#include "common/ops/gemm/reproducible/plan.h"
#include "common/runtime/arch.h"
#include "common/runtime/module.h"

namespace lockstep {

constexpr const char* GemmReduceKernel(DataType input) {
  return input == DataType::kI8 ? "gemm_i8_reduce" : "gemm_reduce";
}
inline constexpr const char* kGemmTileScalesKernel = "gemm_tile_scales";
inline constexpr const char* kGemmPreshuffleKernel = "gemm_preshuffle";

// One chip's GEMM kernels.
class GemmDispatcher {
 public:
  using CodeObjects = std::array<std::string_view, kGemmCodeObjects>;

  GemmDispatcher(Arch arch, std::span<const GemmKernel> kernels, const CodeObjects& code,
                 std::string_view passes_code, std::string_view reproducible_code,
                 const reproducible::gemm::ChipConfig& reproducible_config)
      : arch_(arch),
        kernels_(kernels),
        choices_(kernels),
        code_(code),
        modules_{Module(code[0]), Module(code[1]), Module(code[2]), Module(code[3]),
                 Module(code[4])},
        passes_(passes_code),
        reproducible_(reproducible_code),
        reproducible_config_(reproducible_config) {}

  std::span<const GemmKernel> kernels() const { return kernels_; }
  // Indexed by CodeObjectOf().
  const CodeObjects& code_objects() const { return code_; }

  absl::StatusOr<KernelPlan> Query(const GemmArgs& args) const;
  absl::Status Run(const GemmArgs& args, hipStream_t stream);
  // Runs one of kernels(), so that tests reach a large tile with a small problem. Fails unless
  // the kernel serves the arguments.
  absl::Status RunKernel(const GemmKernel& kernel, const GemmArgs& args, hipStream_t stream);
  // Likewise, for arguments that are IsSliced(): every plan for so many compute units, or for the
  // device's, with the best first, and a run of one.
  absl::StatusOr<std::vector<reproducible::gemm::Plan>> SlicedPlans(
      const GemmArgs& args, std::optional<int> compute_units = std::nullopt) const;
  absl::Status RunSliced(const reproducible::gemm::Plan& plan, const GemmArgs& args,
                         hipStream_t stream);
  absl::Status Run(const PreshuffleArgs& args, hipStream_t stream);

 private:
  absl::StatusOr<reproducible::gemm::Plan> BestSlicedPlan(const GemmArgs& args,
                                                          int64_t workspace_bytes) const;
  absl::Status RunBestOf(std::span<const GemmKernel> candidates, const GemmArgs& args,
                         hipStream_t stream);

  Arch arch_;
  std::span<const GemmKernel> kernels_;
  mutable GemmChoices choices_;
  CodeObjects code_;
  std::array<Module, kGemmCodeObjects> modules_;
  Module passes_;
  Module reproducible_;
  reproducible::gemm::ChipConfig reproducible_config_;
};

LOCKSTEP_CHIPS(LOCKSTEP_DECLARE_DISPATCHER, GemmDispatcher)

}  // namespace lockstep
