// Attention in float64, one query at a time, so that a caller pays only for the rows it checks.
// Batches, grouped heads and cache layouts are the caller's business: they only decide which keys
// and values a query meets.
#pragma once

#include <cstdint>
#include <vector>

namespace lockstep::conformance {

// The keys and values of one KV head of one request.
struct KvHead {
  int64_t length = 0;
  int64_t d_qk = 0;
  int64_t d_v = 0;
  std::vector<double> keys;    // [length, d_qk]
  std::vector<double> values;  // [length, d_v]
};

// One query of one head.
struct AttentionQuery {
  std::vector<double> channels;  // [d_qk]
  int64_t index = 0;             // Within its request.
  int64_t request_queries = 1;
};

// Which keys a query sees, and what logit each gets.
struct AttentionOptions {
  double scale = 1;
  bool causal = false;  // The request's last query sees all keys, each earlier one a key fewer.
};

struct AttentionRow {
  std::vector<double> output;  // Zeros if the query sees no key.
  double lse = 0;              // Natural log; minus infinity if the query sees no key.

  // The sizes that rounding errors scale with.
  int64_t keys_seen = 0;
  std::vector<double> output_magnitude;  // The weighted mean of |value|.
  double logit_error = 0;                // The most that f32 arithmetic can move a logit.
};

AttentionRow Attend(const AttentionQuery& query, const KvHead& head,
                    const AttentionOptions& options);

// The largest relative errors of the two roundings to a narrow type that flash attention makes.
// All else is taken to be f32 that may truncate.
struct AttentionRoundoff {
  double probability = 0;
  double output = 0;
};

double OutputBound(const AttentionRow& row, int64_t channel, const AttentionRoundoff& roundoff);
double LseBound(const AttentionRow& row, const AttentionRoundoff& roundoff);

}  // namespace lockstep::conformance
