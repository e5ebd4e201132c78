#include "tools/bench/peers/triton/trials.h"

#include "absl/strings/str_cat.h"
#include "common/device/layout.h"
#include "common/runtime/status_macros.h"
#include "tools/bench/job/job.h"
#include "tools/bench/peers/triton/launch.h"

namespace lockstep::bench {
namespace {

absl::StatusOr<std::vector<Problem>> GemmTrials(const TritonKernel& kernel) {
  LOCKSTEP_ASSIGN_OR_RETURN(GemmProblem p, kernel.GemmTypes());
  const auto edge = [&](const std::string& name, int64_t ragged) {
    const TritonArgument* argument = kernel.FindArgument(name);
    const int64_t step = argument == nullptr ? 1 : argument->multiple_of;
    return CeilDiv(ragged, step) * step;
  };
  p.m = kernel.Extent("block_m") + edge("m", 5);
  p.n = kernel.Extent("block_n") + edge("n", 11);
  p.k = 5 * kernel.Extent("block_k") + (kernel.Constant("even_k") != 0 ? 0 : edge("k", 7));
  // Fewer steps than the pipeline has stages, and more tiles than there are XCDs.
  GemmProblem shallow = p;
  shallow.n += 4 * kernel.Extent("block_n");
  shallow.k = kernel.Extent("block_k");
  return std::vector<Problem>{p, shallow};
}

std::vector<Problem> AttentionTrials(const TritonKernel& kernel) {
  const auto of = [&](int64_t batch, int64_t heads, conformance::Request request) {
    return AttentionOf({.requests = std::vector(batch, request),
                        .q_heads = heads,
                        .kv_heads = 2,
                        .dim = kernel.Constant("d_qk"),
                        .v_dim = kernel.Constant("d_v"),
                        .causal = kernel.Constant("causal") != 0,
                        .page_size = kernel.Constant("page_size")},
                       /*lse=*/true);
  };
  const int64_t tile = kernel.Extent("block_m");
  const int64_t keys = tile + 2 * kernel.Extent("block_n") + 21;
  // In the second problem, under a causal mask the first queries see no key.
  return {of(2, 4, {tile + 13, keys}), of(1, 16, {19, 7})};
}

absl::StatusOr<std::vector<TritonTrial>> PackageTrials(const TritonSet& set,
                                                       const TritonKernel& kernel) {
  // The quick_call of tools/triton/packages/fla.py.
  const Problem scan =
      GdnOf({.lengths = {1, 70, 0, 197}, .heads = 4, .key_heads = 2, .is_scan = true});
  std::vector<TritonTrial> trials;
  for (TritonPlan& plan : set.PlansFor(scan, kernel.arch)) {
    if (plan.main_kernel != kernel.name) continue;
    plan.kernels[kernel.name] = kernel;  // With the caller's waivers.
    LOCKSTEP_ASSIGN_OR_RETURN(const Contender contender, set.Load(plan, scan));
    trials.push_back({Describe(scan), [=] { return RunInFull(contender, scan); }});
  }
  if (trials.empty() && !kernel.in_sweep)
    return absl::InvalidArgumentError("the manifest has no plan that tries " + kernel.name);
  return trials;
}

absl::StatusOr<std::vector<Problem>> ProblemsFor(const TritonKernel& kernel) {
  if (kernel.op == "gemm") return GemmTrials(kernel);
  if (kernel.op == "attention") return AttentionTrials(kernel);
  return absl::InvalidArgumentError(absl::StrCat("unknown op '", kernel.op, "'"));
}

absl::StatusOr<CheckReport> Run(const absl::StatusOr<Job>& job) {
  if (!job.ok()) return job.status();
  return RunInFull(*job);
}

}  // namespace

absl::StatusOr<std::vector<TritonTrial>> TritonTrials(const TritonSet& set,
                                                      const TritonKernel& kernel) {
  if (kernel.op == "package") return PackageTrials(set, kernel);
  LOCKSTEP_ASSIGN_OR_RETURN(const std::string image, set.ReadImage(kernel));
  std::vector<TritonTrial> trials;
  if (kernel.op == "probe") {
    trials.push_back({absl::StrCat(kernel.expected.size(), " words"),
                      [=] { return Run(PrepareTritonProbe(kernel, image)); }});
    return trials;
  }
  LOCKSTEP_ASSIGN_OR_RETURN(const std::vector<Problem> problems, ProblemsFor(kernel));
  for (const Problem& problem : problems) {
    trials.push_back(
        {Describe(problem), [=] { return Run(PrepareTriton(kernel, image, problem)); }});
  }
  return trials;
}

}  // namespace lockstep::bench
