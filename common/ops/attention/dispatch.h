// The host side of attention for any chip.
#pragma once

#include <hip/hip_runtime_api.h>

#include <array>
#include <span>
#include <string_view>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "common/mha.h"
#include "common/mla.h"
#include "common/operator.h"
#include "common/ops/attention/call.h"
#include "common/ops/attention/config.h"
#include "common/ops/attention/plan.h"
#include "common/ops/attention/reproducible/plan.h"
#include "common/prefill.h"
#include "common/runtime/arch.h"
#include "common/runtime/device.h"
#include "common/runtime/module.h"
#include "common/runtime/status_macros.h"

namespace lockstep {

using ReproduciblePlan = reproducible::attention::Plan;

// Whether the arguments are valid and `kernel` computes them correctly.
template <typename Args>
bool Serves(const AttentionKernel& kernel, const Args& args) {
  const absl::StatusOr<AttentionCall> call = DescribeCall(args);
  return call.ok() && Serves(kernel, *call);
}

// A code object for each width of q, so that a model loads only its own.
struct AttentionCode {
  std::string_view dim64;
  std::string_view dim128;
  std::string_view dim192;
  std::string_view dim256;
  std::string_view dim576;
  std::string_view merge;
  std::string_view reproducible;
};

// One chip's attention kernels. Args is PrefillArgs, MhaArgs or MlaArgs.
class AttentionDispatcher {
 public:
  AttentionDispatcher(Arch arch, std::span<const AttentionKernel> kernels,
                      const AttentionCosts& costs, const AttentionCode& code)
      : arch_(arch),
        kernels_(kernels),
        costs_(costs),
        by_dim_{Module(code.dim64), Module(code.dim128), Module(code.dim192), Module(code.dim256),
                Module(code.dim576)},
        merge_(code.merge),
        reproducible_(code.reproducible) {}

  std::span<const AttentionKernel> kernels() const { return kernels_; }

  template <typename Args>
  absl::StatusOr<KernelPlan> Query(const Args& args) const {
    const absl::StatusOr<KernelPlan> plan = QueryCall(DescribeCall(args));
    return plan.ok() ? plan : Within(OperatorName(args), plan.status());
  }

  template <typename Args>
  absl::Status Run(const Args& args, hipStream_t stream) {
    return Within(OperatorName(args), RunBestOf(kernels_, DescribeCall(args), stream));
  }

  // Runs one of kernels(), so that tests reach a large tile with a small problem. Fails unless
  // the kernel serves the arguments.
  template <typename Args>
  absl::Status RunKernel(const AttentionKernel& kernel, const Args& args, hipStream_t stream) {
    return Within(OperatorName(args), RunBestOf({&kernel, 1}, DescribeCall(args), stream));
  }

  absl::Status Run(const MergeAttentionArgs& args, hipStream_t stream);

  // All that lies behind a query's answer, in the other modes and in reproducible mode.
  absl::StatusOr<AttentionPlan> Plan(const absl::StatusOr<AttentionCall>& call) const;
  absl::StatusOr<ReproduciblePlan> PlanReproducible(
      const absl::StatusOr<AttentionCall>& call) const;

 private:
  absl::StatusOr<KernelPlan> QueryCall(const absl::StatusOr<AttentionCall>& call) const;
  absl::Status RunReproducibly(const AttentionCall& call, const Device& device, hipStream_t stream);
  absl::Status RunBestOf(std::span<const AttentionKernel> candidates,
                         const absl::StatusOr<AttentionCall>& call, hipStream_t stream);

  Arch arch_;
  std::span<const AttentionKernel> kernels_;
  AttentionCosts costs_;
  std::array<Module, 5> by_dim_;
  Module merge_;
  Module reproducible_;
};

LOCKSTEP_CHIPS(LOCKSTEP_DECLARE_DISPATCHER, AttentionDispatcher)

}  // namespace lockstep
