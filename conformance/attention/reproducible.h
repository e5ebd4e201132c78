// Reproducible attention on the host, a row at a time, in the order of
// docs/internals/reproducible.md.
#pragma once

#include "common/attention.h"
#include "common/data_type.h"
#include "conformance/attention/problem.h"
#include "conformance/support/tensor.h"

namespace lockstep::conformance {

// As the inputs are laid out on the host. `lse` has one channel, or is empty if it is not wanted.
struct AttentionOutputs {
  HostTensor o;
  HostTensor lse;

  AttentionOutputs Tokens(int64_t first, int64_t count) const {
    return {TokensOf(o, first, count), TokensOf(lse, first, count)};
  }

  friend bool operator==(const AttentionOutputs&, const AttentionOutputs&) = default;
};

AttentionOutputs ReproducibleAttention(const AttentionProblem& problem,
                                       const AttentionInputs& inputs);

// The parts lie end to end, and each has `tokens` tokens.
AttentionOutputs ReproducibleMerge(const AttentionOutputs& parts, int64_t tokens, DataType output,
                                   LseBase base);

}  // namespace lockstep::conformance
