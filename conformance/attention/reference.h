// Attention in float64, one query at a time, so that a caller pays only for the rows it checks.
// Batches, grouped heads and cache layouts are the caller's business: they only decide which keys
// and values a query meets. docs/internals/conformance.md derives the bounds.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "common/data_type.h"
#include "conformance/attention/problem.h"

namespace lockstep::conformance {

// Rotated channels as a kernel holds them. Empty without RoPE.
struct RoundedChannels {
  std::vector<double> values;
  // How far a kernel's may lie from `values`. It is 0 unless an f32 error could tip the rounding.
  std::vector<double> slack;
};

// Applies Llama's rotary embedding to one vector in place, and appends it to `rounded`.
void Rotate(const RopeProblem& rope, DataType type, int64_t position, std::span<double> channels,
            RoundedChannels& rounded);

double AlibiSlope(int64_t head, int64_t heads);

// The keys and values of one KV head of one request.
struct KvHead {
  int64_t length = 0;
  int64_t d_qk = 0;
  int64_t d_v = 0;
  std::vector<double> keys;    // [length, d_qk]
  std::vector<double> values;  // [length, d_v]
  RoundedChannels rounded_keys;
  double descale = 1;  // Of the scores.
};

// One query of one head.
struct AttentionQuery {
  std::vector<double> channels;  // [d_qk]
  int64_t index = 0;             // Within its request.
  int64_t request_queries = 1;
  std::span<const uint8_t> mask;  // The request's packed bits. They take the place of `causal`.
  double alibi_slope = 0;
  std::optional<double> sink;
  RoundedChannels rounded;
  double given_slope = 0;
};

struct AttentionRow {
  std::vector<double> output;  // Zeros if the query sees no key.
  double lse = 0;              // Natural log; minus infinity with neither key nor sink.

  // The sizes that rounding errors scale with.
  int64_t keys_seen = 0;
  std::vector<double> output_magnitude;  // The weighted mean of |value|.
  double logit_error = 0;                // The most that a kernel's arithmetic can move a logit.
  double logit_step = 0;                 // One f32 step at the size of the largest logit's terms.
  double weight_norm = 0;                // The root of the sum of the squared weights.

  // The result of the documented rounding points, short of the last.
  std::vector<float> model_output;
  double model_lse = 0;
};

// The problem's scalar options decide which keys the query sees, and what logit each gets. The host
// model rounds probabilities to the problem's type.
AttentionRow Attend(const AttentionQuery& query, const KvHead& head,
                    const AttentionProblem& problem, bool with_model = false);

// The largest errors of the two roundings to a narrow type that flash attention makes. All else is
// taken to be f32 that may truncate.
struct AttentionRoundoff {
  double probability = 0;  // Relative.
  double output = 0;
  // Absolute, among subnormals. The first is multiplied by the largest |value|.
  double probability_underflow = 0;
  double output_underflow = 0;
};

// Infinite if the logits are so large that f32 does not determine the weights.
double OutputBound(const AttentionRow& row, int64_t channel, const AttentionRoundoff& roundoff);
double LseBound(const AttentionRow& row, const AttentionRoundoff& roundoff);

// The usual size of the f32 errors that the host model leaves out.
double OutputNoise(const AttentionRow& row, int64_t channel);
double LseNoise(const AttentionRow& row);

}  // namespace lockstep::conformance
