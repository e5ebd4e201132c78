#include "conformance/gdn/checked_call.h"

#include <hip/hip_runtime_api.h>

#include <string>

#include "common/ops/gdn/dispatch.h"
#include "common/runtime/device.h"
#include "common/runtime/status_macros.h"

namespace lockstep::conformance::gdn_cases {
namespace {

// Notes the kernels that the call launches, and gives the name of the main one.
absl::StatusOr<std::string> NoteKernels(const EitherGdnArgs& args, Trial& trial) {
  LOCKSTEP_ASSIGN_OR_RETURN(const KernelPlan main, args.Query(trial.package));
  if (!main.kernel.empty()) trial.findings.kernels.emplace(main.kernel);
  if (!args.is_scan) {
    LOCKSTEP_ASSIGN_OR_RETURN(const GdnPlan plan, trial.package.gdn_dispatcher().Plan(args.whole));
    for (const GdnPlan::Step& step : plan.steps) trial.findings.kernels.emplace(step.launch.kernel);
  } else if (args.scan.chunk_offsets != nullptr) {
    trial.findings.kernels.emplace(gdn::kOffsetsKernel);
  }
  return std::string(main.kernel);
}

}  // namespace

absl::StatusOr<DeviceGdn> DeviceGdn::Create(const GdnInputs& inputs, const Package& package) {
  DeviceGdn call;
  call.problem_ = inputs.problem;
  LOCKSTEP_RETURN_IF_ERROR(call.Refill(inputs));
  LOCKSTEP_ASSIGN_OR_RETURN(const KernelPlan plan, call.args().Query(package));
  call.operands_.Workspace(plan.workspace_bytes,
                           {.straddles_4gib = inputs.problem.memory == GdnMemory::kStraddling});
  LOCKSTEP_RETURN_IF_ERROR(call.operands_.status());
  return call;
}

absl::Status DeviceGdn::Refill(const GdnInputs& inputs) {
  LOCKSTEP_RETURN_IF_ERROR(operands_.Poison());
  Upload(inputs, operands_);
  return operands_.status();
}

absl::StatusOr<GdnOutputs> DeviceGdn::Read() const {
  const GdnProblem& p = problem_;
  GdnOutputs out;
  LOCKSTEP_ASSIGN_OR_RETURN(out.values, operands_.Read(p.is_scan ? "v_new" : "o"));
  if (!p.is_scan || p.has_v_new) out.values = Resized(out.values, {p.Tokens(), p.heads, p.d_v});
  LOCKSTEP_ASSIGN_OR_RETURN(out.state, operands_.Read("final_state"));
  LOCKSTEP_ASSIGN_OR_RETURN(out.h, operands_.Read("h"));
  LOCKSTEP_ASSIGN_OR_RETURN(out.chunk_offsets, operands_.Read("chunk_offsets"));
  LOCKSTEP_ASSIGN_OR_RETURN(out.checkpoints, operands_.Read("checkpoints"));
  // Reading it checks its surroundings.
  LOCKSTEP_RETURN_IF_ERROR(operands_.Read("workspace").status());
  return out;
}

absl::StatusOr<GdnOutputs> Call(const DeviceGdn& call, const EitherGdnArgs& args, Trial& trial) {
  LOCKSTEP_ASSIGN_OR_RETURN(const std::string kernel, NoteKernels(args, trial));
  LOCKSTEP_RETURN_IF_ERROR(args.ValidateIndices());
  LOCKSTEP_RETURN_IF_ERROR(args.Run(trial.package, nullptr));
  absl::StatusOr<GdnOutputs> outputs = call.Read();
  LOCKSTEP_RETURN_IF_ERROR(Within(kernel, outputs.status()));
  LOCKSTEP_RETURN_IF_ERROR(HipStatus(hipGetLastError(), "the call left an error behind"));
  return outputs;
}

absl::Status Judge(const DeviceGdn& call, const GdnInputs& inputs, const GdnOutputs& outputs,
                   Trial& trial) {
  GdnPlan plan;
  if (!inputs.problem.is_scan) {
    LOCKSTEP_ASSIGN_OR_RETURN(plan, trial.package.gdn_dispatcher().Plan(call.args().whole));
  }
  return JudgeGdn(inputs, outputs, plan.longest_decode, trial.findings.accuracy);
}

absl::StatusOr<GdnOutputs> JudgedCall(const DeviceGdn& call, const GdnInputs& inputs,
                                      Trial& trial) {
  LOCKSTEP_ASSIGN_OR_RETURN(const std::string kernel, NoteKernels(call.args(), trial));
  LOCKSTEP_ASSIGN_OR_RETURN(GdnOutputs outputs, Call(call, call.args(), trial));
  for (const HostTensor* tensor : {&outputs.values, &outputs.state, &outputs.h}) {
    trial.findings.digest.Add(*tensor, trial.tier);
  }
  if (outputs.checkpoints.size() > 0) trial.findings.digest.Add(outputs.checkpoints, trial.tier);
  LOCKSTEP_RETURN_IF_ERROR(Within(kernel, Judge(call, inputs, outputs, trial)));
  return outputs;
}

absl::StatusOr<GdnOutputs> JudgedCall(const GdnInputs& inputs, Trial& trial) {
  LOCKSTEP_ASSIGN_OR_RETURN(const DeviceGdn call, DeviceGdn::Create(inputs, trial.package));
  return JudgedCall(call, inputs, trial);
}

}  // namespace lockstep::conformance::gdn_cases
