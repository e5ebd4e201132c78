// The operands of an attention problem, and the check of its result against float64.
#pragma once

#include "absl/status/statusor.h"
#include "tools/bench/job_memory.h"
#include "tools/bench/output_check.h"
#include "tools/bench/problem.h"
#include "tools/bench/random_matrix.h"

namespace lockstep::bench {

struct AttentionOutputs {
  Output o;    // [batch * queries, heads * d_v]
  Output lse;  // [batch * heads, queries]; checked only if the problem asks for it.
};

struct AttentionData {
  explicit AttentionData(const AttentionProblem& problem);

  AttentionOutputs PoisonedOutputs(JobMemory& memory) const;
  // `rounding` is that of the probabilities and of the output.
  absl::StatusOr<CheckReport> Check(const AttentionOutputs& outputs, Rounding rounding,
                                    const CheckOptions& options) const;

  AttentionProblem problem;
  RandomMatrix q;  // [batch * queries, heads * d_qk]
  RandomMatrix k;  // [batch * keys, kv_heads * d_qk]
  RandomMatrix v;  // [batch * keys, kv_heads * d_v]
};

}  // namespace lockstep::bench
