#include "conformance/attention/reference.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <limits>
#include <numbers>

#include "conformance/support/tensor.h"

namespace lockstep::conformance {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();
constexpr double kF32Step = 0x1p-23;
// Scaling, subtracting the maximum, the change of base and the exponential itself.
constexpr int kStepsAfterDot = 8;
// An angle is reduced to one turn before it becomes an f32. Then come sine, cosine and the sum.
constexpr int kRotationSteps = 12;
// The kernels look at the maximum once a block, and raise theirs only for a gain above this.
constexpr int64_t kBlockKeys = 32;
constexpr double kHeadroom = 8 * std::numbers::ln2;

struct DotProduct {
  double sum;
  double magnitude;  // What `sum` would be if no product were negative.
};

LOCKSTEP_WIDE_VECTORS DotProduct Dot(const double* a, const double* b, int64_t count) {
  constexpr int kLanes = 8;
  std::array<double, kLanes> sums = {};
  std::array<double, kLanes> magnitudes = {};
  const auto add = [&](int64_t d, int lane) {
    sums[lane] += a[d] * b[d];
    magnitudes[lane] += std::abs(a[d] * b[d]);
  };
  int64_t d = 0;
  for (; d + kLanes <= count; d += kLanes) {
    for (int lane = 0; lane < kLanes; ++lane) add(d + lane, lane);
  }
  for (; d < count; ++d) add(d, 0);
  DotProduct product = {0, 0};
  for (int lane = 0; lane < kLanes; ++lane) {
    product.sum += sums[lane];
    product.magnitude += magnitudes[lane];
  }
  return product;
}

LOCKSTEP_WIDE_VECTORS void AddWeighted(double weight, const double* value, AttentionRow& row) {
  for (size_t d = 0; d < row.output.size(); ++d) {
    row.output[d] += weight * value[d];
    row.output_magnitude[d] += weight * std::abs(value[d]);
  }
}

LOCKSTEP_WIDE_VECTORS void AddInF32(float weight, const double* value, std::span<float> sums) {
  for (size_t d = 0; d < sums.size(); ++d) sums[d] += weight * static_cast<float>(value[d]);
}

struct Logit {
  int64_t key;
  double value;
  double model;  // From the rounded channels.
  double error;
  double magnitude;
};

bool Sees(const AttentionQuery& query, int64_t key, const KvHead& head, const AttentionProblem& p) {
  const int64_t position = query.index + head.length - query.request_queries;
  if (p.window_left >= 0 && position - key > p.window_left) return false;
  if (p.window_right >= 0 && key - position > p.window_right) return false;
  if (query.mask.empty()) return !p.causal || key <= position;
  const int64_t bit = query.index * head.length + key;
  return (query.mask[bit / 8] >> bit % 8 & 1) != 0;
}

Logit LogitOf(const AttentionQuery& query, int64_t key, const KvHead& head,
              const AttentionProblem& p) {
  const double scale = p.SmScale() * p.q_scale * p.k_scale * head.descale;
  const auto dot = [&](const std::vector<double>& channels, const std::vector<double>& keys) {
    return Dot(channels.data(), &keys[key * head.d_qk], head.d_qk);
  };
  const double bias = query.alibi_slope * static_cast<double>(key - query.index);
  const int64_t position = query.index + head.length - query.request_queries;
  const double penalty = query.given_slope * static_cast<double>(std::abs(key - position));
  const auto finish = [&](double sum) {
    const double logit = scale * sum + bias;
    return (p.soft_cap > 0 ? p.soft_cap * std::tanh(logit / p.soft_cap) : logit) - penalty;
  };
  const DotProduct exact = dot(query.channels, head.keys);
  const double magnitude = std::max(1.0, std::abs(scale) * exact.magnitude);
  const double added = std::abs(bias) + p.soft_cap + std::abs(penalty);
  const double value = finish(exact.sum);
  Logit logit = {key, value, value,
                 kF32Step * ((head.d_qk + kStepsAfterDot) * magnitude + kStepsAfterDot * added),
                 magnitude + added};
  if (query.rounded.values.empty()) return logit;

  const RoundedChannels& q = query.rounded;
  const RoundedChannels& k = head.rounded_keys;
  logit.model = finish(dot(q.values, k.values).sum);
  // The cap's slope is at most 1.
  logit.error += std::abs(logit.model - value) +
                 std::abs(scale) * (dot(q.slack, k.values).magnitude +
                                    dot(q.values, k.slack).magnitude + dot(q.slack, k.slack).sum);
  return logit;
}

void RunModel(std::span<const Logit> logits, const KvHead& head, double sink, DataType type,
              AttentionRow& row) {
  std::vector<float>& sums = row.model_output = std::vector<float>(head.d_v);
  double reference = -kInfinity;
  float total = 0;
  const auto raise = [&](double to) {
    const auto fade = static_cast<float>(std::exp(reference - to));
    for (float& sum : sums) sum *= fade;
    total *= fade;
    reference = to;
  };
  for (auto first = logits.begin(); first != logits.end();) {
    const auto end = std::find_if(first, logits.end(), [&](const Logit& logit) {
      return logit.key / kBlockKeys != first->key / kBlockKeys;
    });
    const double largest = std::ranges::max_element(first, end, {}, &Logit::model)->model;
    if (largest > reference + kHeadroom) raise(largest);
    for (; first != end; ++first) {
      const auto probability = static_cast<float>(std::exp(first->model - reference));
      total += probability;
      AddInF32(static_cast<float>(RoundTo(type, probability)), &head.values[first->key * head.d_v],
               sums);
    }
  }
  if (sink > -kInfinity) {
    raise(std::max(reference, sink));
    total += static_cast<float>(std::exp(sink - reference));
  }
  row.model_lse = reference + std::log(total);
  if (logits.empty()) return;
  for (float& sum : sums) sum /= total;
}

// The relative error of one key's weight, and of a sum of weights, before normalisation.
double WeightError(const AttentionRow& row, const AttentionRoundoff& roundoff) {
  return roundoff.probability + std::expm1(row.logit_error) + row.keys_seen * kF32Step;
}

}  // namespace

void Rotate(const RopeProblem& rope, DataType type, int64_t position, std::span<double> channels,
            RoundedChannels& rounded) {
  const size_t half = channels.size() / 2;
  const size_t first = rounded.values.size();
  rounded.values.resize(first + channels.size());
  rounded.slack.resize(first + channels.size());
  // A kernel halves the channels if they would overflow.
  const auto rounded_to_type = [&](double x) {
    return std::abs(x) < 1 ? RoundTo(type, x) : 2 * RoundTo(type, x / 2);
  };
  for (size_t d = 0; d < half; ++d) {
    const double angle =
        position / rope.scale * std::pow(rope.theta, -static_cast<double>(d) / half);
    const double cosine = std::cos(angle);
    const double sine = std::sin(angle);
    const auto turn = [&](size_t channel, double along, double across) {
      const double exact = channels[channel] = along * cosine + across * sine;
      const double model = rounded.values[first + channel] = rounded_to_type(exact);
      const double error = kRotationSteps * kF32Step * (std::abs(along) + std::abs(across));
      rounded.slack[first + channel] =
          std::max(rounded_to_type(exact + error) - model, model - rounded_to_type(exact - error));
    };
    const double low = channels[d];
    const double high = channels[d + half];
    turn(d, low, -high);
    turn(d + half, high, low);
  }
}

double AlibiSlope(int64_t head, int64_t heads) {
  const auto n = static_cast<int64_t>(std::bit_floor(static_cast<uint64_t>(heads)));
  return std::exp2(head < n ? -8.0 * (head + 1) / n : -4.0 * (2 * (head - n) + 1) / n);
}

AttentionRow Attend(const AttentionQuery& query, const KvHead& head,
                    const AttentionProblem& problem, bool with_model) {
  AttentionRow row = {.output = std::vector<double>(head.d_v),
                      .output_magnitude = std::vector<double>(head.d_v)};
  const double sink = query.sink.value_or(-kInfinity);
  std::vector<Logit> logits;
  double largest = sink;
  for (int64_t key = 0; key < head.length; ++key) {
    if (!Sees(query, key, head, problem)) continue;
    const Logit& logit = logits.emplace_back(LogitOf(query, key, head, problem));
    largest = std::max(largest, logit.value);
    row.logit_error = std::max(row.logit_error, logit.error);
    row.logit_step = std::max(row.logit_step, kF32Step * logit.magnitude);
  }
  row.keys_seen = std::ssize(logits);

  double total = 0;
  if (sink > -kInfinity) {
    total = std::exp(sink - largest);
    row.logit_step = std::max(row.logit_step, kF32Step * (1 + std::abs(sink)));
    row.logit_error = std::max(row.logit_error, kStepsAfterDot * row.logit_step);
  }
  for (const Logit& logit : logits) {
    const double weight = std::exp(logit.value - largest);
    total += weight;
    row.weight_norm += weight * weight;
    AddWeighted(weight, &head.values[logit.key * head.d_v], row);
  }
  row.lse = largest + std::log(total);
  if (with_model) RunModel(logits, head, sink, problem.ComputeType(), row);
  if (logits.empty()) return row;
  row.weight_norm = std::sqrt(row.weight_norm) / total;
  for (double& sum : row.output) sum /= total;
  for (double& sum : row.output_magnitude) sum /= total;
  return row;
}

double OutputBound(const AttentionRow& row, int64_t channel, const AttentionRoundoff& roundoff) {
  if (row.keys_seen == 0) return 0;
  // The weights' errors enter the numerator and the denominator.
  const double weight = WeightError(row, roundoff);
  if (weight >= 1) return kInfinity;
  const double size = std::abs(row.output[channel]);
  // A probability of 1 stands for at most the largest weight, which is at most their norm.
  const double lost =
      row.keys_seen * roundoff.probability_underflow * row.weight_norm * (1 + weight);
  const double unrounded = (weight * (row.output_magnitude[channel] + size) + lost) / (1 - weight);
  return unrounded + std::max(roundoff.output * (size + unrounded), roundoff.output_underflow);
}

double LseBound(const AttentionRow& row, const AttentionRoundoff& roundoff) {
  if (row.lse == -kInfinity) return 0;
  return row.logit_error - std::log1p(-roundoff.probability - row.keys_seen * kF32Step) +
         kStepsAfterDot * kF32Step * std::abs(row.lse);
}

double OutputNoise(const AttentionRow& row, int64_t channel) {
  return row.logit_step *
         (row.weight_norm * row.output_magnitude[channel] + std::abs(row.output[channel]));
}

double LseNoise(const AttentionRow& row) {
  return row.lse == -kInfinity ? 0 : row.logit_step + kF32Step * std::abs(row.lse);
}

}  // namespace lockstep::conformance
