#include <algorithm>
#include <array>
#include <utility>
#include <variant>
#include <vector>

#include "common/ops/gdn/dispatch.h"
#include "common/ops/gdn/reproducible_config.h"
#include "common/runtime/status_macros.h"
#include "conformance/gdn/operands.h"
#include "tools/bench/ops/gdn/data.h"
#include "tools/bench/ops/operators.h"

namespace lockstep::bench {
namespace {

using Pair = std::pair<int64_t, int64_t>;

// Value and key heads of Qwen3-Next and Qwen3.5-35B, then of Qwen3.5-397B: whole, and split over
// several devices.
constexpr auto kHeads = std::to_array<Pair>({{32, 16}, {16, 8}, {8, 4}, {64, 16}, {16, 4}, {8, 2}});
// Sequences, and the length of each.
constexpr auto kBatches =
    std::to_array<Pair>({{1, 2500}, {1, 8192}, {1, 60000}, {32, 1024}, {4, 8192}});

bool IsDefault(const Pair& heads, const Pair& batch) {
  if (heads == Pair{8, 2}) return batch == Pair{1, 60000};
  return heads == Pair{32, 16} && (batch == Pair{1, 8192} || batch == Pair{32, 1024});
}

template <bool kIsScan>
std::vector<BenchCase> Cases(Arch /*arch*/) {
  std::vector<BenchCase> cases;
  for (const Pair& heads : kHeads) {
    for (const Pair& batch : kBatches) {
      cases.push_back({GdnOf({.lengths = std::vector(batch.first, batch.second),
                              .heads = heads.first,
                              .key_heads = heads.second,
                              .is_scan = kIsScan}),
                       IsDefault(heads, batch)});
    }
  }
  return cases;
}

// Asks for the kernels of that plan, which the library would not choose for so small a problem.
void FollowPlan(const GdnPlan& plan, GdnProblem& stand_in) {
  const GdnPlan::Step* main = plan.Main();
  if (main == nullptr) return;
  const bool takes_slice =
      stand_in.numerics == Numerics::kReproducible
          ? main->slice == reproducible::kGdnSlice
          : main->stage == GdnPlan::Stage::kOutputs && stand_in.checkpoints.every != 1;
  if (takes_slice) stand_in.value_slice = main->slice;
  if (plan.cuts > 0) stand_in.segment_tokens = kGdnChunkTokens;
}

absl::StatusOr<Job> Prepare(const conformance::Package& package, const Problem& problem) {
  const auto& p = std::get<GdnProblem>(problem);
  Job job;
  StageGdn(p, job);
  LOCKSTEP_RETURN_IF_ERROR(job.operands.status());
  LOCKSTEP_ASSIGN_OR_RETURN(const KernelPlan plan,
                            PlanOrRefusal(ArgsOf(p, job.operands.views()).Query(package)));
  job.Zeros("workspace", plan.workspace_bytes);
  const conformance::EitherGdnArgs args = ArgsOf(p, job.operands.views());
  job.kernel = plan.kernel;
  job.launch = [&package, args] { return args.Run(package, nullptr); };
  if (!job.stand_in) return job;
  LOCKSTEP_ASSIGN_OR_RETURN(const GdnPlan steps, package.gdn_dispatcher().Plan(args.whole));
  FollowPlan(steps, std::get<GdnProblem>(*job.stand_in));
  // They mark the chunks to refine and the cuts to drop.
  job.steering_launches =
      static_cast<int>(std::ranges::count_if(steps.steps, [](const GdnPlan::Step& step) {
        return step.stage < GdnPlan::Stage::kOutputs;
      }));
  return job;
}

}  // namespace

BenchOperator GdnScanCases() { return {"gdn_fwd_h", Cases<true>, Prepare}; }
BenchOperator GdnCases() { return {"gdn", Cases<false>, Prepare}; }

}  // namespace lockstep::bench
