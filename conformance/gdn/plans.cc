// The procedures that check what the library plans to launch.
#include <string>
#include <tuple>

#include "absl/strings/str_cat.h"
#include "common/ops/gdn/dispatch.h"
#include "common/ops/gdn/plan.h"
#include "common/runtime/status_macros.h"
#include "conformance/gdn/checked_call.h"
#include "conformance/gdn/procedures.h"

namespace lockstep::conformance::gdn_cases {
namespace {

constexpr int kUnits = 256;

absl::Status Demand(bool holds, const char* claim) {
  return holds ? absl::OkStatus() : absl::InternalError(absl::StrCat("it is not so that ", claim));
}

absl::Status CheckScanSlices(const GdnTables& tables) {
  // Heads, sequences, compute units, and the narrowest and widest slice that suits them.
  for (const auto& [heads, sequences, units, least, most] : {std::tuple{2, 1, 80, 16, 16},
                                                             {32, 1, 80, 64, 64},
                                                             {32, 1, 304, 16, 32},
                                                             {8, 1, 304, 16, 16},
                                                             {32, 32, 304, 64, 64}}) {
    const gdn::ScanKernel& kernel =
        SelectGdnScanKernel(tables, {heads, 1, 128, 128, 32768, sequences}, 0, units);
    if (kernel.slice >= least && kernel.slice <= most) continue;
    return absl::InternalError(
        absl::StrCat(sequences, " x ", heads, " heads on ", units, " units get ", kernel.name));
  }
  return absl::OkStatus();
}

// `args` has packed sequences.
absl::Status CheckMethods(const GdnTables& tables, GdnArgs args) {
  const auto plan = [&](int64_t sequences, int64_t tokens, int64_t longest) {
    args.batch = {8, 4, 128, 128, tokens, sequences, args.batch.cu_seqlens, longest};
    return PlanGdn(tables, args, kUnits, /*may_split=*/true);
  };
  const GdnPlan decode = plan(64, 200, kMaxGdnDecodeTokens);
  absl::Status status = Demand(decode.steps.size() == 1 && decode.workspace_bytes == 0,
                               "a decode is one launch without a workspace");
  status.Update(Demand(plan(1, 60000, 60000).cuts * 8 >= kUnits / 4, "one prompt fills the chip"));
  status.Update(Demand(plan(7, 16400, 14000).cuts > 0, "a skewed batch is split"));
  status.Update(Demand(plan(128, 131072, 1024).cuts == 0, "a full batch is left whole"));
  status.Update(Demand(plan(65, 2112, 2048).longest_decode == kMaxGdnDecodeTokens,
                       "many decodes beside a prompt run token by token"));
  args.segment_tokens = 4096;
  status.Update(Demand(plan(64, 64, 1).workspace_bytes == 0, "a set segment leaves decodes alone"));
  args.segment_tokens = 0;
  args.numerics = Numerics::kBatchInvariant;
  status.Update(Demand(plan(1, 60000, 60000).cuts == 0 && plan(64, 64, 1).longest_decode < 0,
                       "batch-invariant mode has one method"));
  return status;
}

}  // namespace

absl::Status CheckPlans(const GdnProblem& problem, Trial& trial) {
  const GdnInputs inputs = GdnInputs::Draw(problem, trial.random);
  LOCKSTEP_ASSIGN_OR_RETURN(const DeviceGdn call, DeviceGdn::Create(inputs, trial.package));
  const GdnTables& tables = trial.package.gdn_dispatcher().tables();
  LOCKSTEP_RETURN_IF_ERROR(problem.is_scan ? CheckScanSlices(tables)
                                           : CheckMethods(tables, call.args().whole));
  LOCKSTEP_ASSIGN_OR_RETURN(const KernelPlan small, call.args().Query(trial.package));
  // A query needs no pointers, even to tell which gates there are.
  GdnArgs blind = call.args().whole;
  blind.gates.a = {nullptr, blind.g.token_stride, blind.g.head_stride};
  blind.g = {};
  if (!problem.is_scan) LOCKSTEP_RETURN_IF_ERROR(trial.package.query_gdn(blind).status());
  for (int64_t times = 1; times <= 4096; times *= 2) {
    const EitherGdnArgs args = call.args().With([&](auto& each) {
      each.batch.max_length = problem.Tokens();
      each.batch.total_tokens *= times;
      each.batch.sequences *= times;
    });
    LOCKSTEP_ASSIGN_OR_RETURN(const KernelPlan plan, args.Query(trial.package));
    if (plan.workspace_bytes <= times * small.workspace_bytes) continue;
    return absl::InternalError(
        absl::StrCat(times, " times the batch needs a workspace of ", plan.workspace_bytes));
  }
  return JudgedCall(call, inputs, trial).status();
}

absl::Status CallWithoutRoomToSplit(const GdnProblem& problem, Trial& trial) {
  GdnInputs inputs = GdnInputs::Draw(problem, trial.random);
  LOCKSTEP_ASSIGN_OR_RETURN(DeviceGdn call, DeviceGdn::Create(inputs, trial.package));
  LOCKSTEP_RETURN_IF_ERROR(JudgedCall(call, inputs, trial).status());

  inputs.problem.numerics = Numerics::kBatchInvariant;
  LOCKSTEP_ASSIGN_OR_RETURN(DeviceGdn whole, DeviceGdn::Create(inputs, trial.package));
  LOCKSTEP_RETURN_IF_ERROR(
      Demand(whole.args().whole.workspace_bytes < call.args().whole.workspace_bytes,
             "the library splits this sequence"));
  LOCKSTEP_ASSIGN_OR_RETURN(const GdnOutputs wanted, JudgedCall(whole, inputs, trial));
  LOCKSTEP_RETURN_IF_ERROR(whole.Refill(inputs));
  const EitherGdnArgs fast = whole.args().With([](auto& each) { each.numerics = Numerics::kFast; });
  LOCKSTEP_ASSIGN_OR_RETURN(const GdnOutputs got, Call(whole, fast, trial));
  return Demand(got == wanted, "the smaller workspace keeps the sequence whole");
}

}  // namespace lockstep::conformance::gdn_cases
