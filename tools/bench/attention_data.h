// The operands of an attention problem, and the check of its result against float64.
#pragma once

#include <cstdint>
#include <vector>

#include "absl/status/statusor.h"
#include "tools/bench/job_memory.h"
#include "tools/bench/output_check.h"
#include "tools/bench/problem.h"
#include "tools/bench/random_matrix.h"

namespace lockstep::bench {

struct AttentionOutputs {
  Output o;    // [tokens, heads * d_v]
  Output lse;  // [batch * heads, queries]; checked only if the problem asks for it.
};

struct AttentionData {
  explicit AttentionData(const AttentionProblem& problem);

  AttentionOutputs PoisonedOutputs(JobMemory& memory) const;
  // `rounding` is that of the probabilities and of the output.
  absl::StatusOr<CheckReport> Check(const AttentionOutputs& outputs, Rounding rounding,
                                    const CheckOptions& options) const;

  AttentionProblem problem;
  // [batch + 1]: where each sequence starts. With pages, `first_keys` counts those.
  std::vector<int32_t> first_queries;
  std::vector<int32_t> first_keys;
  std::vector<int32_t> page_table;
  RandomMatrix q;  // [tokens, heads * d_qk]
  RandomMatrix k;  // [tokens or slots, kv_heads * d_qk]
  RandomMatrix v;  // [tokens or slots, kv_heads * d_v]

 private:
  // One head of k or v, in the order of a sequence's keys.
  std::vector<double> Gather(const RandomMatrix& matrix, int64_t request, int64_t head) const;
};

}  // namespace lockstep::bench
