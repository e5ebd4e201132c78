#include "common/ops/gemm/dispatch.h"

#include <hip/hip_runtime_api.h>

#include <algorithm>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "common/device/layout.h"
#include "common/gemm.h"
#include "common/operator.h"
#include "common/ops/gemm/call.h"
#include "common/ops/gemm/config.h"
#include "common/ops/gemm/params.h"
#include "common/ops/gemm/plan.h"
#include "common/ops/gemm/reproducible/config.h"
#include "common/ops/gemm/reproducible/plan.h"
#include "common/ops/gemm/validate.h"
#include "common/runtime/arch.h"
#include "common/runtime/device.h"
#include "common/runtime/module.h"
#include "common/runtime/status_macros.h"

namespace lockstep {
namespace {

Launch LaunchOf(const GemmChoice& choice) {
  const GemmKernel& kernel = *choice.kernel;
  return {.kernel = kernel.name,
          .workgroups = choice.workgroups,
          .threads = kernel.threads,
          .lds_bytes = kernel.lds_bytes};
}

Launch ReductionOf(const GemmArgs& args) {
  return {.kernel = GemmReduceKernel(args.input_type),
          .workgroups =
              CeilDiv(args.batch * args.m * CeilDiv(args.n, kSummedColumns), kGemmPassThreads),
          .threads = kGemmPassThreads};
}

// A thread for each element of C.
Launch OneNanPassOf(const GemmArgs& args) {
  return {.kernel = reproducible::gemm::kOneNanKernel,
          .workgroups = args.batch * args.m * CeilDiv(args.n, kGemmPassThreads),
          .threads = kGemmPassThreads};
}

int64_t GivenWorkspace(const GemmArgs& args) {
  return args.workspace != nullptr ? args.workspace_bytes : 0;
}

struct Plan {
  const Device* device;
  GemmChoice choice;
  Launch launch;
};

absl::StatusOr<Plan> MakePlan(Arch arch, GemmChoices& choices, std::span<const GemmKernel> kernels,
                              const GemmArgs& args, int64_t workspace_bytes) {
  LOCKSTEP_RETURN_IF_ERROR(ValidateGemm(args));
  LOCKSTEP_ASSIGN_OR_RETURN(const Device* device, RequireCurrentDevice(arch));
  LOCKSTEP_ASSIGN_OR_RETURN(const GemmChoice choice,
                            choices.Select(kernels, args, device->compute_units, workspace_bytes));
  const Launch launch = LaunchOf(choice);
  LOCKSTEP_RETURN_IF_ERROR(CheckLaunch(*device, launch));
  if (choice.parts > 1) LOCKSTEP_RETURN_IF_ERROR(CheckLaunch(*device, ReductionOf(args)));
  if (NeedsOneNanPass(args)) LOCKSTEP_RETURN_IF_ERROR(CheckLaunch(*device, OneNanPassOf(args)));
  return Plan{device, choice, launch};
}

}  // namespace

absl::StatusOr<KernelPlan> GemmDispatcher::Query(const GemmArgs& args) const {
  if (IsSliced(args)) {
    LOCKSTEP_ASSIGN_OR_RETURN(const reproducible::gemm::Plan plan, BestSlicedPlan(args, INT64_MAX));
    return KernelPlan{.kernel = plan.product.kernel, .workspace_bytes = plan.workspace_bytes};
  }
  LOCKSTEP_ASSIGN_OR_RETURN(const Plan plan, MakePlan(arch_, choices_, kernels_, args, INT64_MAX));
  if (plan.launch.workgroups == 0) return KernelPlan{};
  return KernelPlan{.kernel = plan.launch.kernel,
                    .workspace_bytes = GemmWorkspaceBytes(args, plan.choice.parts) +
                                       plan.choice.tiled_scale_bytes};
}

absl::Status GemmDispatcher::Run(const GemmArgs& args, hipStream_t stream) {
  if (!IsSliced(args)) return RunBestOf(kernels_, args, stream);
  LOCKSTEP_ASSIGN_OR_RETURN(const reproducible::gemm::Plan plan,
                            BestSlicedPlan(args, GivenWorkspace(args)));
  return RunSliced(plan, args, stream);
}

absl::StatusOr<std::vector<reproducible::gemm::Plan>> GemmDispatcher::SlicedPlans(
    const GemmArgs& args, std::optional<int> compute_units) const {
  LOCKSTEP_RETURN_IF_ERROR(ValidateGemm(args));
  LOCKSTEP_ASSIGN_OR_RETURN(const Device* device, RequireCurrentDevice(arch_));
  std::vector<reproducible::gemm::Plan> plans =
      RankPlans(reproducible_config_, args, compute_units.value_or(device->compute_units));
  const auto check = [&](const reproducible::gemm::Plan& plan) {
    return plan.product.workgroups == 0 ? absl::OkStatus() : CheckLaunch(*device, plan.product);
  };
  absl::Status of_best = check(plans.front());
  std::erase_if(plans, [&](const auto& plan) { return !check(plan).ok(); });
  if (plans.empty()) return of_best;
  return plans;
}

absl::StatusOr<reproducible::gemm::Plan> GemmDispatcher::BestSlicedPlan(
    const GemmArgs& args, int64_t workspace_bytes) const {
  LOCKSTEP_ASSIGN_OR_RETURN(const std::vector<reproducible::gemm::Plan> plans, SlicedPlans(args));
  const int64_t room = args.split_k == kAutoSplitK ? std::max<int64_t>(workspace_bytes, 0) : 0;
  for (const reproducible::gemm::Plan& plan : plans) {
    if (plan.workspace_bytes <= room) return plan;
  }
  return absl::InvalidArgumentError(
      "GEMM: without a workspace, this reproducible product needs more workgroups than one launch "
      "holds");
}

absl::Status GemmDispatcher::RunSliced(const reproducible::gemm::Plan& plan, const GemmArgs& args,
                                       hipStream_t stream) {
  if (plan.product.workgroups == 0) return absl::OkStatus();
  LOCKSTEP_ASSIGN_OR_RETURN(const Device* device, RequireCurrentDevice(arch_));
  LOCKSTEP_RETURN_IF_ERROR(ValidateGemmPointers(args, 1, plan.workspace_bytes));
  const reproducible::gemm::Params params = MakeParams(args, plan);
  if (plan.workspace_bytes > 0) {
    LOCKSTEP_RETURN_IF_ERROR(reproducible_.Load(*device, plan.product.kernel));
    LOCKSTEP_RETURN_IF_ERROR(reproducible_.Run(*device, plan.slicing, params, stream));
  }
  return reproducible_.Run(*device, plan.product, params, stream);
}

absl::Status GemmDispatcher::RunKernel(const GemmKernel& kernel, const GemmArgs& args,
                                       hipStream_t stream) {
  return RunBestOf({&kernel, 1}, args, stream);
}

absl::Status GemmDispatcher::RunBestOf(std::span<const GemmKernel> candidates, const GemmArgs& args,
                                       hipStream_t stream) {
  LOCKSTEP_ASSIGN_OR_RETURN(const Plan plan,
                            MakePlan(arch_, choices_, candidates, args, GivenWorkspace(args)));
  if (plan.launch.workgroups == 0) return absl::OkStatus();
  const int parts = plan.choice.parts;
  const int64_t scale_bytes = plan.choice.tiled_scale_bytes;
  LOCKSTEP_RETURN_IF_ERROR(ValidateGemmPointers(args, parts, scale_bytes));
  const Device& device = *plan.device;
  const Launch reduce = ReductionOf(args);
  const Launch one_nan = OneNanPassOf(args);
  if (parts > 1) LOCKSTEP_RETURN_IF_ERROR(passes_.Load(device, reduce.kernel));
  if (NeedsOneNanPass(args)) LOCKSTEP_RETURN_IF_ERROR(reproducible_.Load(device, one_nan.kernel));

  const GemmConfig& config = plan.choice.kernel->config;
  Module& module = modules_.at(CodeObjectOf(config));
  GemmArgs product = args;
  if (scale_bytes != 0) {
    LOCKSTEP_RETURN_IF_ERROR(module.Load(device, plan.launch.kernel));
    char* const copies = static_cast<char*>(args.workspace) + GemmWorkspaceBytes(args, parts);
    LOCKSTEP_RETURN_IF_ERROR(passes_.Run(device,
                                         {.kernel = kGemmTileScalesKernel,
                                          .workgroups = CeilDiv(scale_bytes / 4, kGemmPassThreads),
                                          .threads = kGemmPassThreads},
                                         DivertScales(product, copies), stream));
  }
  const GemmParams params = MakeGemmParams(product, parts);
  LOCKSTEP_RETURN_IF_ERROR(
      config.tile.Streams()
          ? module.Run(device, plan.launch, StreamParams{params, plan.choice.shape}, stream)
          : module.Run(device, plan.launch, params, stream));
  if (parts > 1) {
    LOCKSTEP_RETURN_IF_ERROR(passes_.Run(device, reduce, MakeReduceParams(args, parts), stream));
  }
  if (!NeedsOneNanPass(args)) return absl::OkStatus();
  return reproducible_.Run(device, one_nan, MakeAnyGemmParams(args), stream);
}

absl::Status GemmDispatcher::Run(const PreshuffleArgs& args, hipStream_t stream) {
  LOCKSTEP_RETURN_IF_ERROR(ValidatePreshuffle(args));
  LOCKSTEP_ASSIGN_OR_RETURN(const Device* device, RequireCurrentDevice(arch_));
  const PreshuffleParams params = MakePreshuffleParams(args);
  const Launch launch = {.kernel = kGemmPreshuffleKernel,
                         .workgroups = CeilDiv(params.chunks, kGemmPassThreads),
                         .threads = kGemmPassThreads};
  if (launch.workgroups == 0) return absl::OkStatus();
  LOCKSTEP_RETURN_IF_ERROR(CheckLaunch(*device, launch));
  return passes_.Run(*device, launch, params, stream);
}

}  // namespace lockstep
