#include "conformance/attention/expected.h"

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
  // The RMS leaves out the elements that are not finite.
  if (std::isfinite(exact) && std::isfinite(noise)) expected.unmodelled_squares += noise * noise;
}

void GetVector(const HostTensor& tensor, int64_t token, int64_t head, std::span<double> channels) {
  tensor.Get((token * tensor.shape().rbegin()[1] + head) * std::ssize(channels), channels);
}

}  // namespace

HeadGroup::HeadGroup(const AttentionProblem& problem, const AttentionInputs& inputs, size_t request,
                     int64_t kv_head)
    : p_(problem),
      in_(inputs),
      request_(request),
      first_query_(problem.Starts(&Request::queries)[request]),
      kv_{problem.requests[request].keys, problem.dim, problem.ValueDim()} {
  const bool in_pages = !in_.page_indices.empty();
  const int64_t first = (in_pages ? p_.FirstPages() : p_.Starts(&Request::keys))[request];
  const int64_t offset = in_.kv_position_offsets.empty() ? 0 : in_.kv_position_offsets[request];
  kv_.keys.resize(kv_.length * kv_.d_qk);
  kv_.values.resize(kv_.length * kv_.d_v);
  for (int64_t j = 0; j < kv_.length; ++j) {
    const int64_t slot =
        in_pages ? in_.page_indices[first + j / p_.page_size] * p_.page_size + j % p_.page_size
                 : first + j;
    const std::span<double> key = std::span(kv_.keys).subspan(j * kv_.d_qk, kv_.d_qk);
    GetVector(in_.k, slot, kv_head, key);
    const std::span<double> value = std::span(kv_.values).subspan(j * kv_.d_v, kv_.d_v);
    if (p_.IsMla()) {
      std::ranges::copy(key.first(value.size()), value.begin());
    } else {
      GetVector(in_.v, slot, kv_head, value);
    }
    if (p_.rope) Rotate(*p_.rope, p_.ComputeType(), offset + j, key, kv_.rounded_keys);
  }
  const auto descale = [&](Descale which) -> double {
    return in_.DescaleOf(which, static_cast<int64_t>(request), kv_head);
  };
  kv_.descale = descale(kOfQ) * descale(kOfK);
  const double value_scale = p_.v_scale * descale(kOfV) / descale(kOfO);
  for (double& value : kv_.values) value *= value_scale;
}

AttentionRow HeadGroup::Row(int64_t token, int64_t head, bool with_model) const {
  const auto [queries, keys] = p_.requests[request_];
  AttentionQuery query = {std::vector<double>(p_.dim), token - first_query_, queries};
  GetVector(in_.q, token, head, query.channels);
  if (p_.custom_mask) query.mask = in_.mask.bytes().subspan(in_.mask_starts[request_]);
  if (p_.alibi) query.alibi_slope = AlibiSlope(head, p_.q_heads);
  if (p_.alibi_slopes) query.given_slope = in_.alibi_slopes.Get(head);
  if (p_.sinks) query.sink = in_.sinks.Get(head);
  if (p_.rope) {
    Rotate(*p_.rope, p_.ComputeType(),
           in_.q_positions.empty() ? query.index + keys - queries : in_.q_positions[token],
           query.channels, query.rounded);
  }
  AttentionRow row = Attend(query, kv_, p_, with_model);
  for (double& value : row.output) value = p_.Saturated(value);
  for (float& value : row.model_output) value = static_cast<float>(p_.Saturated(value));
  return row;
}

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
  const int64_t size = problem.q_heads / problem.kv_heads;
  ExpectedAttention expected(problem.OutputType(),
                             {first_queries.back(), problem.q_heads, problem.ValueDim()},
                             problem.lse.value_or(LseBase::kNatural));
  for (size_t request = 0; request < problem.requests.size(); ++request) {
    for (int64_t kv_head = 0; kv_head < problem.kv_heads; ++kv_head) {
      const HeadGroup group(problem, inputs, request, kv_head);
      double largest = 0;
      for (const double value : group.kv().values) {
        if (std::isfinite(value)) largest = std::max(largest, std::abs(value));
      }
      for (int64_t head = kv_head * size; head < (kv_head + 1) * size; ++head) {
        for (int64_t token = first_queries[request]; token < first_queries[request + 1]; ++token)
          expected.Set(token, head, group.Row(token, head, /*with_model=*/true),
                       problem.ComputeType(), largest);
      }
    }
  }
  return expected;
}

}  // namespace lockstep::conformance
