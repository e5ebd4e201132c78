// The operands of an attention problem, and the check of its result against float64.
#pragma once

#include <optional>

#include "absl/status/statusor.h"
#include "conformance/support/operands.h"
#include "tools/bench/job/output_check.h"
#include "tools/bench/job/problem.h"

namespace lockstep::bench {

struct AttentionOutputs {
  Output o;    // [tokens, heads * d_v]
  Output lse;  // [batch * heads, queries]; checked only if the problem asks for it.
};

struct AttentionData {
  explicit AttentionData(const AttentionProblem& problem);

  AttentionOutputs Upload(conformance::Operands& operands) const;
  // `rounding` is that of the probabilities and of the output. By default, probabilities have
  // the type of the queries.
  absl::StatusOr<CheckReport> Check(const AttentionOutputs& outputs, Rounding rounding,
                                    const CheckOptions& options,
                                    std::optional<DataType> probability_type = {}) const;

  AttentionProblem problem;
  conformance::AttentionInputs inputs;
};

}  // namespace lockstep::bench
