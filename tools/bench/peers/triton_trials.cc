#include "tools/bench/peers/triton_trials.h"

#include "absl/strings/str_cat.h"
#include "common/layout.h"
#include "common/status_macros.h"
#include "tools/bench/job.h"
#include "tools/bench/peers/triton_launch.h"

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
  AttentionProblem p = {.batch = 2,
                        .heads = 4,
                        .kv_heads = 2,
                        .queries = kernel.Extent("block_m") + 13,
                        .keys = kernel.Extent("block_m") + 2 * kernel.Extent("block_n") + 21,
                        .d_qk = kernel.Constant("d_qk"),
                        .d_v = kernel.Constant("d_v"),
                        .causal = kernel.Constant("causal") != 0,
                        .lse = true,
                        .page_size = kernel.Constant("page_size")};
  const int64_t parts = kernel.Constant("parts");
  if (parts > 0) {
    p.queries = kernel.Extent("block_m") / 2 - 1;
    p.keys *= parts;
  }
  // Under a causal mask the first queries see no key.
  AttentionProblem few_keys = p;
  few_keys.batch = 1;
  few_keys.heads = parts > 0 ? 2 : 16;
  few_keys.queries = parts > 0 ? 11 : 19;
  few_keys.keys = 7;
  return {p, few_keys};
}

std::vector<Problem> GdnScanTrials(const TritonKernel& kernel) {
  GdnScanProblem p = {.lengths = {1, 70, 0, 197},
                      .heads = kernel.Constant("HV"),
                      .key_heads = kernel.Constant("H"),
                      .d_k = kernel.Constant("K"),
                      .d_v = kernel.Constant("V")};
  if (kernel.Constant("IS_VARLEN") == 0) p.lengths = {133, 133};
  return {p};
}

absl::StatusOr<std::vector<Problem>> ProblemsFor(const TritonKernel& kernel) {
  if (kernel.op == "gemm") return GemmTrials(kernel);
  if (kernel.op == "attention") return AttentionTrials(kernel);
  if (kernel.op == "gdn_fwd_h") return GdnScanTrials(kernel);
  return absl::InvalidArgumentError(absl::StrCat("unknown op '", kernel.op, "'"));
}

absl::StatusOr<CheckReport> Run(const absl::StatusOr<Job>& job) {
  if (!job.ok()) return job.status();
  return RunInFull(*job);
}

}  // namespace

absl::StatusOr<std::vector<TritonTrial>> TritonTrials(const TritonKernel& kernel,
                                                      const std::string& image) {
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
