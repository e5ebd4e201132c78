#include "conformance/gemm/steps.h"

#include <hip/hip_runtime_api.h>

#include "absl/strings/str_cat.h"
#include "common/ops/gemm/call.h"
#include "common/ops/gemm/dispatch.h"
#include "common/runtime/device.h"
#include "common/runtime/status_macros.h"
#include "conformance/support/device_buffer.h"

namespace lockstep::conformance {

absl::StatusOr<std::string> NoteKernel(const GemmArgs& args, Trial& trial) {
  LOCKSTEP_ASSIGN_OR_RETURN(const KernelPlan plan, trial.package.query_gemm(args));
  if (!plan.kernel.empty()) trial.findings.kernels.emplace(plan.kernel);
  if (plan.workspace_bytes > 0) {
    trial.findings.kernels.emplace(IsSliced(args) ? reproducible::gemm::kSliceKernel
                                                  : GemmReduceKernel(args.input_type));
  }
  if (!plan.kernel.empty() && NeedsOneNanPass(args))
    trial.findings.kernels.emplace(reproducible::gemm::kOneNanKernel);
  return std::string(plan.kernel);
}

absl::StatusOr<HostTensor> Call(const CheckedGemm& gemm, const GemmArgs& args, Trial& trial) {
  LOCKSTEP_ASSIGN_OR_RETURN(const std::string kernel, NoteKernel(args, trial));
  LOCKSTEP_RETURN_IF_ERROR(trial.package.gemm(args, nullptr));
  absl::StatusOr<HostTensor> c = gemm.TakeResult(trial);
  LOCKSTEP_RETURN_IF_ERROR(Within(kernel, c.status()));
  LOCKSTEP_RETURN_IF_ERROR(HipStatus(hipGetLastError(), "the call left an error behind"));
  return c;
}

absl::StatusOr<HostTensor> PlainCall(const CheckedGemm& gemm, Trial& trial) {
  LOCKSTEP_ASSIGN_OR_RETURN(HostTensor c, Call(gemm, gemm.args(), trial));
  trial.findings.digest.Add(c, trial.tier);
  return c;
}

absl::Status ExpectSameBits(const HostTensor& first, const HostTensor& again) {
  Accuracy unused;
  return Compare({.name = "c", .tier = Tier::kIdentical, .model = first}, again, unused);
}

absl::Status ExpectRefusal(const CheckedGemm& gemm, const GemmArgs& args, const Package& package,
                           absl::StatusCode code, const std::string& naming) {
  const absl::Status status = package.gemm(args, nullptr);
  LOCKSTEP_RETURN_IF_ERROR(ExpectError(status, code, naming));
  const bool about_pointers = naming.ends_with("is null") || naming.starts_with("c overlaps") ||
                              naming.starts_with("workspace");
  if (!about_pointers && package.query_gemm(args).status() != status) {
    return absl::InternalError(absl::StrCat("the query does not say: ", status.message()));
  }
  return gemm.ExpectUntouched();
}

absl::Status CallOtherKernels(const GemmArgs& args, Trial& trial,
                              const std::function<absl::Status()>& check) {
  LOCKSTEP_ASSIGN_OR_RETURN(const std::string chosen, NoteKernel(args, trial));
  if (chosen.empty()) return absl::OkStatus();
  const auto finish = [&](const std::string& kernel, const absl::Status& launched) {
    trial.findings.kernels.insert(kernel);
    return Within(kernel, launched.ok() ? check() : launched);
  };
  GemmDispatcher& dispatcher = trial.package.gemm_dispatcher();
  for (const GemmKernel& kernel : dispatcher.kernels()) {
    if (kernel.name == chosen || !Serves(kernel, args)) continue;
    LOCKSTEP_RETURN_IF_ERROR(finish(kernel.name, dispatcher.RunKernel(kernel, args, nullptr)));
  }
  if (!IsSliced(args)) return absl::OkStatus();
  // One compute unit gets the widest tiles, which the public call gives only to a large problem.
  LOCKSTEP_ASSIGN_OR_RETURN(const auto plans, dispatcher.SlicedPlans(args, /*compute_units=*/1));
  for (const reproducible::gemm::Plan& plan : plans) {
    LOCKSTEP_ASSIGN_OR_RETURN(const DeviceBuffer workspace,
                              DeviceBuffer::Poisoned(plan.workspace_bytes));
    GemmArgs with = args;
    with.workspace = workspace.data();
    with.workspace_bytes = plan.workspace_bytes;
    if (plan.workspace_bytes > 0) trial.findings.kernels.emplace(plan.slicing.kernel);
    LOCKSTEP_RETURN_IF_ERROR(
        finish(std::string(plan.product.kernel), dispatcher.RunSliced(plan, with, nullptr)));
  }
  return absl::OkStatus();
}

absl::Status ExpectRefusals(const GemmProblem& problem, const Mistakes<GemmArgs>& mistakes,
                            Trial& trial, absl::StatusCode code) {
  LOCKSTEP_ASSIGN_OR_RETURN(const CheckedGemm gemm, CheckedGemm::Create(problem, trial));
  for (const auto& [naming, spoil] : mistakes) {
    GemmArgs args = gemm.args();
    spoil(args);
    LOCKSTEP_RETURN_IF_ERROR(ExpectRefusal(gemm, args, trial.package, code, naming));
  }
  GemmArgs no_work = gemm.args();
  (no_work.groups ? no_work.groups->count : no_work.batch) = 0;
  LOCKSTEP_RETURN_IF_ERROR(trial.package.gemm(no_work, nullptr));
  LOCKSTEP_RETURN_IF_ERROR(gemm.ExpectUntouched());
  return PlainCall(gemm, trial).status();
}

}  // namespace lockstep::conformance
