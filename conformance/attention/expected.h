// What the outputs of a whole problem are held to.
#pragma once

#include <cstdint>

#include "common/attention.h"
#include "common/data_type.h"
#include "conformance/attention/problem.h"
#include "conformance/attention/reference.h"
#include "conformance/support/expectation.h"

namespace lockstep::conformance {

// The float64 reference for the query heads that share one KV head of one request. The inputs may
// be as drawn, or stored token-major without spare tokens. Both arguments must outlive it.
class HeadGroup {
 public:
  HeadGroup(const AttentionProblem& problem, const AttentionInputs& inputs, size_t request,
            int64_t kv_head);

  // `token` counts through all requests.
  AttentionRow Row(int64_t token, int64_t head, bool with_model) const;
  const KvHead& kv() const { return kv_; }

 private:
  const AttentionProblem& p_;
  const AttentionInputs& in_;
  size_t request_;
  int64_t first_query_;
  KvHead kv_;
};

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
