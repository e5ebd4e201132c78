// What the outputs of attention are held to.
#pragma once

#include <cstdint>

#include "common/attention.h"
#include "common/data_type.h"
#include "conformance/attention/problem.h"
#include "conformance/attention_reference.h"
#include "conformance/expectation.h"

namespace lockstep::conformance {

class ExpectedAttention {
 public:
  ExpectedAttention() = default;
  // `shape` is that of o: tokens, heads and channels.
  ExpectedAttention(DataType output, const Shape& shape, LseBase base);

  // `row` must have the model's result, with probabilities of that type.
  void Set(int64_t token, int64_t head, const AttentionRow& row, DataType probability,
           double largest_value);

  Expectation o;
  Expectation lse;  // Of one channel.

 private:
  double lse_unit_ = 1;
};

ExpectedAttention ExpectAttention(const AttentionProblem& problem, const AttentionInputs& inputs);

}  // namespace lockstep::conformance
