#include "conformance/attention/reference.h"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <span>
#include <string>
#include <vector>

namespace lockstep::conformance {
namespace {

Expectation Bounded(const std::string& name, DataType type, const Shape& shape) {
  const std::vector<double> zeros(ElementCount(shape));
  return {
      .name = name, .tier = Tier::kBounded, .model = {type, shape}, .exact = zeros, .bound = zeros};
}

void SetElement(Expectation& expected, int64_t index, double exact, double bound, double model,
                double noise) {
  expected.exact[index] = exact;
  expected.bound[index] = bound;
  expected.model.Set(index, model);
  expected.unmodelled_squares += noise * noise;
}

// One head of `count` tokens.
std::vector<double> Channels(const HostTensor& tensor, int64_t first, int64_t count, int64_t head,
                             double factor = 1) {
  const int64_t heads = tensor.shape()[1];
  const int64_t width = tensor.shape()[2];
  std::vector<double> values(count * width);
  for (int64_t token = 0; token < count; ++token) {
    for (int64_t d = 0; d < width; ++d) {
      values[token * width + d] = factor * tensor.Get(((first + token) * heads + head) * width + d);
    }
  }
  return values;
}

// Where a request lies among the inputs.
struct Place {
  size_t request;
  int64_t first_query;
  int64_t first_key;
};

void ExpectGroup(const AttentionProblem& p, const AttentionInputs& inputs, const Place& at,
                 int64_t kv_head, ExpectedAttention& expected) {
  const auto [queries, keys] = p.requests[at.request];
  const Rotation rotation = p.rope ? Rotation{p.rope->theta, p.rope->scale, p.type} : Rotation{};
  const bool placed = !inputs.kv_position_offsets.empty();
  KvHead kv = {keys, p.dim, p.ValueDim(), Channels(inputs.k, at.first_key, keys, kv_head),
               Channels(inputs.v, at.first_key, keys, kv_head, p.v_scale)};
  for (int64_t j = 0; p.rope && j < keys; ++j) {
    Rotate(rotation, j + (placed ? inputs.kv_position_offsets[at.request] : 0),
           std::span(kv.keys).subspan(j * p.dim, p.dim), kv.rounded_keys);
  }
  double largest_value = 0;
  for (const double value : kv.values) {
    if (std::isfinite(value)) largest_value = std::max(largest_value, std::abs(value));
  }

  const double sm_scale = p.sm_scale ? *p.sm_scale : 1 / std::sqrt(static_cast<double>(p.dim));
  AttentionOptions options = {.scale = sm_scale * p.q_scale * p.k_scale,
                              .causal = p.causal,
                              .window_left = p.window_left,
                              .soft_cap = p.soft_cap,
                              .model_type = p.type};
  if (p.custom_mask) options.mask = inputs.mask.bytes().subspan(inputs.mask_starts[at.request]);
  const int64_t group = p.q_heads / p.kv_heads;
  for (int64_t head = kv_head * group; head < (kv_head + 1) * group; ++head) {
    if (p.alibi) options.alibi_slope = AlibiSlope(head, p.q_heads);
    if (p.sinks) options.sink = inputs.sinks.Get(head);
    for (int64_t i = 0; i < queries; ++i) {
      const int64_t token = at.first_query + i;
      AttentionQuery query = {Channels(inputs.q, token, 1, head), i, queries};
      if (p.rope) {
        Rotate(rotation, placed ? inputs.q_positions[token] : i + keys - queries, query.channels,
               query.rounded);
      }
      expected.Set(token, head, Attend(query, kv, options), p.type, largest_value);
    }
  }
}

}  // namespace

ExpectedAttention::ExpectedAttention(DataType output, const Shape& shape, LseBase base)
    : o(Bounded("o", output, shape)),
      lse(Bounded("lse", DataType::kF32, {shape[0], shape[1], 1})),
      lse_unit_(base == LseBase::kTwo ? std::numbers::log2e : 1) {}

void ExpectedAttention::Set(int64_t token, int64_t head, const AttentionRow& row,
                            DataType probability, double largest_value) {
  const DataType output = o.model.type();
  // The hardware's exp2 flushes what is subnormal in f32.
  const double underflow = std::max(UnitInLastPlace(probability, 0) / 2, 0x1p-126);
  const AttentionRoundoff roundoff = {.probability = UnitInLastPlace(probability, 1) / 2,
                                      .output = UnitInLastPlace(output, 1) / 2,
                                      .probability_underflow = underflow * largest_value,
                                      .output_underflow = UnitInLastPlace(output, 0) / 2};
  const int64_t index = token * o.model.shape()[1] + head;
  const int64_t width = std::ssize(row.output);
  for (int64_t d = 0; d < width; ++d) {
    SetElement(o, index * width + d, row.output[d], OutputBound(row, d, roundoff),
               row.model_output[d], OutputNoise(row, d));
  }
  // The denominator sums the probabilities before they are rounded.
  SetElement(lse, index, lse_unit_ * row.lse, lse_unit_ * LseBound(row, {}),
             lse_unit_ * row.model_lse, lse_unit_ * LseNoise(row));
}

ExpectedAttention ExpectAttention(const AttentionProblem& problem, const AttentionInputs& inputs) {
  const std::vector<int32_t> first_queries = problem.Starts(&Request::queries);
  const std::vector<int32_t> first_keys = problem.Starts(&Request::keys);
  ExpectedAttention expected(problem.OutputType(),
                             {first_queries.back(), problem.q_heads, problem.ValueDim()},
                             problem.lse.value_or(LseBase::kNatural));
  for (size_t request = 0; request < problem.requests.size(); ++request) {
    for (int64_t kv_head = 0; kv_head < problem.kv_heads; ++kv_head) {
      ExpectGroup(problem, inputs, {request, first_queries[request], first_keys[request]}, kv_head,
                  expected);
    }
  }
  return expected;
}

}  // namespace lockstep::conformance
