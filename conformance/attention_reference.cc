#include "conformance/attention_reference.h"

#include <algorithm>
#include <cmath>
#include <limits>

namespace lockstep::conformance {
namespace {

constexpr double kF32Step = 0x1p-23;
// Scaling, subtracting the maximum, the change of base and the exponential itself.
constexpr int kStepsAfterDot = 8;

struct Logit {
  int64_t key;
  double value;
  double magnitude;  // What `value` would be if no product were negative.
};

bool Sees(const AttentionQuery& query, int64_t key, const KvHead& head,
          const AttentionOptions& options) {
  const int64_t position = query.index + head.length - query.request_queries;
  return !options.causal || key <= position;
}

Logit LogitOf(const AttentionQuery& query, int64_t key, const KvHead& head,
              const AttentionOptions& options) {
  double sum = 0;
  double magnitude = 0;
  for (int64_t d = 0; d < head.d_qk; ++d) {
    const double product = query.channels[d] * head.keys[key * head.d_qk + d];
    sum += product;
    magnitude += std::abs(product);
  }
  return {key, options.scale * sum, std::abs(options.scale) * magnitude};
}

// The relative error of one key's weight, and of a sum of weights, before normalisation.
double WeightError(const AttentionRow& row, const AttentionRoundoff& roundoff) {
  return roundoff.probability + std::expm1(row.logit_error) + row.keys_seen * kF32Step;
}

}  // namespace

AttentionRow Attend(const AttentionQuery& query, const KvHead& head,
                    const AttentionOptions& options) {
  std::vector<Logit> logits;
  double largest = -std::numeric_limits<double>::infinity();
  double magnitude = 1;
  for (int64_t key = 0; key < head.length; ++key) {
    if (!Sees(query, key, head, options)) continue;
    const Logit& logit = logits.emplace_back(LogitOf(query, key, head, options));
    largest = std::max(largest, logit.value);
    magnitude = std::max(magnitude, logit.magnitude);
  }

  double total = 0;
  for (const Logit& logit : logits) total += std::exp(logit.value - largest);
  AttentionRow row = {.output = std::vector<double>(head.d_v),
                      .lse = largest + std::log(total),
                      .keys_seen = std::ssize(logits),
                      .output_magnitude = std::vector<double>(head.d_v),
                      .logit_error = (head.d_qk + kStepsAfterDot) * kF32Step * magnitude};
  for (const Logit& logit : logits) {
    const double weight = std::exp(logit.value - largest) / total;
    const double* value = &head.values[logit.key * head.d_v];
    for (int64_t d = 0; d < head.d_v; ++d) {
      row.output[d] += weight * value[d];
      row.output_magnitude[d] += weight * std::abs(value[d]);
    }
  }
  return row;
}

double OutputBound(const AttentionRow& row, int64_t channel, const AttentionRoundoff& roundoff) {
  // The weights' errors enter the numerator and the denominator.
  const double weight = WeightError(row, roundoff);
  const double size = std::abs(row.output[channel]);
  const double unrounded = weight * (row.output_magnitude[channel] + size) / (1 - weight);
  return unrounded + roundoff.output * (size + unrounded);
}

double LseBound(const AttentionRow& row, const AttentionRoundoff& roundoff) {
  if (row.keys_seen == 0) return 0;
  return -std::log1p(-WeightError(row, roundoff)) + kStepsAfterDot * kF32Step * std::abs(row.lse);
}

}  // namespace lockstep::conformance
