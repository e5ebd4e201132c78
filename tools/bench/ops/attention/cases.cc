#include <algorithm>
#include <memory>
#include <utility>
#include <variant>
#include <vector>

#include "common/ops/attention/dispatch.h"
#include "common/runtime/status_macros.h"
#include "conformance/attention/operands.h"
#include "tools/bench/ops/attention/data.h"
#include "tools/bench/ops/operators.h"

namespace lockstep::bench {
namespace {

using conformance::Package;

constexpr int64_t kPageSize = 16;

// With `kernel`, that one runs. Otherwise the library chooses.
absl::StatusOr<Job> PrepareWith(const AttentionKernel* kernel, const Package& package,
                                const AttentionProblem& p) {
  const auto data = std::make_shared<const AttentionData>(p);
  Job job;
  const AttentionOutputs outputs = data->Upload(job.operands);
  LOCKSTEP_RETURN_IF_ERROR(job.operands.status());
  LOCKSTEP_ASSIGN_OR_RETURN(const KernelPlan plan,
                            PlanOrRefusal(Query(package, ArgsOf(p, job.operands.views()))));
  job.Zeros("workspace", plan.workspace_bytes);
  LOCKSTEP_RETURN_IF_ERROR(job.operands.status());
  job.kernel = kernel != nullptr ? kernel->name : plan.kernel;
  bool is_split = plan.workspace_bytes > 0;
  if (p.numerics == Numerics::kReproducible) {
    const auto plan_of = [&](const auto& args) {
      return package.attention_dispatcher().PlanReproducible(DescribeCall(args));
    };
    LOCKSTEP_ASSIGN_OR_RETURN(const ReproduciblePlan launches,
                              std::visit(plan_of, ArgsOf(p, job.operands.views())));
    job.steering_launches = launches.slices ? 1 : 0;  // It marks the keys that take FMAs.
    is_split = launches.joins;
  }
  job.launch = [&package, kernel, args = ArgsOf(p, job.operands.views())] {
    const auto run = [&](const auto& own) {
      return package.attention_dispatcher().RunKernel(*kernel, own, nullptr);
    };
    return kernel != nullptr ? std::visit(run, args) : Enqueue(package, args, nullptr);
  };
  job.check = [&package, data, outputs, plan,
               is_split](const CheckOptions& options) -> absl::StatusOr<CheckReport> {
    if (!is_split || options.least_share == 1)
      return data->Check(outputs, Rounding::kNearest, options);
    // A sample of workgroups leaves parts missing, so the same kernel runs in full on less.
    AttentionProblem small = StandIn(data->problem);
    const auto kernels = package.attention_dispatcher().kernels();
    const auto same = std::ranges::find(kernels, plan.kernel, &AttentionKernel::name);
    LOCKSTEP_ASSIGN_OR_RETURN(
        const Job stand_in, PrepareWith(same != kernels.end() ? &*same : nullptr, package, small));
    return RunInFull(stand_in);
  };
  return job;
}

absl::StatusOr<Job> Prepare(const Package& package, const Problem& problem) {
  AttentionProblem p = std::get<AttentionProblem>(problem);
  p.block_table = p.page_size > 0;
  return PrepareWith(nullptr, package, p);
}

struct Model {
  int64_t heads;
  int64_t kv_heads;
  int64_t dim;

  AttentionProblem Of(std::vector<conformance::Request> requests, bool causal,
                      int64_t page_size = 0) const {
    return AttentionOf({.requests = std::move(requests),
                        .q_heads = heads,
                        .kv_heads = kv_heads,
                        .dim = dim,
                        .causal = causal,
                        .page_size = page_size});
  }
  AttentionProblem Causal(int64_t batch, int64_t queries, int64_t keys,
                          int64_t page_size = 0) const {
    return Of(std::vector(batch, conformance::Request{queries, keys}), true, page_size);
  }
  AttentionProblem Full(int64_t queries, int64_t keys) const {
    return Of({{queries, keys}}, false);
  }
};

// A problem that is there already keeps its place.
void Add(const std::vector<AttentionProblem>& problems, bool is_default,
         std::vector<BenchCase>& cases) {
  for (const AttentionProblem& problem : problems) {
    if (std::ranges::count(cases, Describe(problem), &BenchCase::name) == 0)
      cases.push_back({problem, is_default});
  }
}

std::vector<BenchCase> OfPrefill(Arch /*arch*/) {
  constexpr Model kLlama8b = {32, 8, 128};
  constexpr Model kLlama70b = {64, 8, 128};
  constexpr Model kLlama70bOverEight = {8, 1, 128};
  constexpr Model kQwen3Next = {16, 2, 256};
  std::vector<BenchCase> cases;
  Add({kLlama8b.Causal(1, 4096, 4096), kLlama8b.Causal(1, 16384, 16384), kLlama8b.Full(4096, 4096),
       kLlama8b.Causal(16, 1024, 1024), kLlama8b.Causal(16, 1024, 1024, kPageSize),
       kLlama8b.Causal(16, 4, 32768), kQwen3Next.Causal(1, 4096, 4096)},
      true, cases);
  for (const Model& model : {kLlama8b, kLlama70b, kLlama70bOverEight, kQwen3Next}) {
    Add({model.Causal(1, 1024, 1024), model.Causal(1, 4096, 4096), model.Causal(1, 16384, 16384),
         model.Causal(1, 512, 32768), model.Causal(16, 1024, 1024),
         model.Causal(16, 1024, 1024, kPageSize)},
        false, cases);
  }
  return cases;
}

std::vector<BenchCase> OfMha(Arch /*arch*/) {
  std::vector<BenchCase> cases;
  // DeepSeek-V3, split over eight devices and whole.
  for (const int heads : {16, 128}) {
    const Model model = {heads, heads, conformance::kMhaDim};
    Add({model.Causal(1, 4096, 4096), model.Causal(1, 16384, 16384), model.Full(2048, 16384)},
        heads == 16, cases);
    Add({model.Causal(1, 1024, 1024), model.Of({{481, 481}, {100, 100}, {401, 401}}, true)}, false,
        cases);
  }
  return cases;
}

std::vector<BenchCase> OfMla(Arch /*arch*/) {
  std::vector<BenchCase> cases;
  for (const int heads : {16, 128}) {
    const Model model = {heads, 1, conformance::kMlaDim};
    Add({model.Causal(64, 1, 4096, kPageSize), model.Causal(8, 2, 32768, kPageSize)}, false, cases);
  }
  cases.front().is_default = true;
  return cases;
}

}  // namespace

BenchOperator PrefillCases() { return {"prefill", OfPrefill, Prepare}; }
BenchOperator MhaCases() { return {"mha", OfMha, Prepare}; }
BenchOperator MlaCases() { return {"mla", OfMla, Prepare}; }

}  // namespace lockstep::bench
