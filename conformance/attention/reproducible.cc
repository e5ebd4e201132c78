#include "conformance/attention/reproducible.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdint>
#include <numbers>
#include <utility>
#include <vector>

#include "common/device/reproducible/functions.h"
#include "common/ops/attention/reproducible/arithmetic.h"
#include "conformance/attention/reproducible_row.h"
#include "conformance/support/reproducible.h"

namespace lockstep::conformance {
namespace {

using reproducible::Exp2;
using reproducible::Log2;
using Floats = std::vector<float>;

constexpr float kLog2E = std::numbers::log2e_v<float>;
constexpr float kLn2 = std::numbers::ln2_v<float>;

Floats VectorOf(const HostTensor& tensor, int64_t token, int64_t head) {
  Floats values(tensor.shape()[2]);
  const int64_t first = (token * tensor.shape()[1] + head) * std::ssize(values);
  for (int64_t d = 0; d < std::ssize(values); ++d)
    values[d] = static_cast<float>(tensor.Get(first + d));
  return values;
}

// To the nearest value of that type, which here has no largest.
float RoundedAs(DataType type, float value) {
  const double shift = type == DataType::kF16 && std::abs(value) >= 1 ? 4 : 1;
  return static_cast<float>(shift * RoundTo(type, value / shift));
}

void Rotate(const RopeProblem& rope, DataType type, int64_t position, Floats& channels) {
  const size_t half = channels.size() / 2;
  for (size_t pair = 0; pair < half; ++pair) {
    double period = 1;
    double root = rope.theta;
    for (size_t bit = half / 2; bit > 0; bit /= 2) {
      root = std::sqrt(root);
      if ((pair & bit) != 0) period *= root;
    }
    const double step = std::fmod(1 / period / rope.scale / (2 * std::numbers::pi), 1) * 0x1p32;
    const auto coarse = static_cast<int32_t>(position * static_cast<int64_t>(step));
    const auto fine = static_cast<float>((step - std::floor(step)) * 0x1p-32);
    const auto [sine, cosine] = reproducible::OfTurns(
        std::fma(static_cast<float>(coarse), 0x1p-32F, static_cast<float>(position) * fine));
    const float low = channels[pair];
    const float high = channels[pair + half];
    channels[pair] = RoundedAs(type, std::fma(low, cosine, -high * sine));
    channels[pair + half] = RoundedAs(type, std::fma(high, cosine, low * sine));
  }
}

// One request. Keys are numbered as on the device, where the hidden ones come first.
class RequestReference {
 public:
  RequestReference(const AttentionProblem& problem, const AttentionInputs& inputs, size_t request)
      : p_(problem),
        in_(inputs),
        request_(request),
        lengths_(problem.requests[request]),
        first_query_(problem.Starts(&Request::queries)[request]),
        keys_(problem.kv_heads),
        values_(problem.kv_heads) {
    const int64_t first_key = p_.Starts(&Request::keys)[request];
    const int64_t offset = in_.kv_position_offsets.empty() ? 0 : in_.kv_position_offsets[request];
    for (int64_t head = 0; head < p_.kv_heads; ++head) {
      for (int64_t j = 0; j < lengths_.keys; ++j) {
        Floats key = VectorOf(in_.k, first_key + j, head);
        Floats value = p_.IsMla() ? key : VectorOf(in_.v, first_key + j, head);
        value.resize(p_.ValueDim());
        if (p_.rope) Rotate(*p_.rope, p_.ComputeType(), p_.hidden_keys + j + offset, key);
        keys_[head].push_back(SlicedAsKey(key));
        values_[head].push_back(Slice(value, reproducible::attention::kMostValueChunk));
      }
    }
  }

  void AppendRow(int64_t i, int64_t head, std::vector<double>& o, std::vector<double>& lse) const {
    const RowSums softmax = Attend(i, head);
    const float offset = p_.alibi ? Slope(head) * static_cast<float>(AlibiOrigin(i) - i) : 0;
    const float sink =
        p_.sinks ? static_cast<float>(in_.sinks.Get(head)) * kLog2E - offset : -INFINITY;
    const float new_max = std::fmax(softmax.row_max, sink);
    const float rescale = Exp2(softmax.row_max - new_max);
    const float row_sum = std::fma(softmax.row_sum, rescale, Exp2(sink - new_max));
    const float scale =
        static_cast<float>(p_.v_scale) * Descaling(kOfV, head) / Descaling(kOfO, head);
    const double factor =
        double{rescale / row_sum} * scale / (reproducible::attention::kGain * softmax.shrink);
    for (const float acc : softmax.acc_o)
      o.push_back(p_.Saturated(row_sum == 0 ? 0 : static_cast<float>((acc + 0.0F) * factor)));
    lse.push_back((new_max + Log2(row_sum) + offset) * (p_.lse == LseBase::kTwo ? 1 : kLn2));
  }

 private:
  SlicedVector SlicedAsKey(const Floats& channels) const {
    return Slice(channels, reproducible::attention::KeyChunkOf(static_cast<int>(p_.dim)));
  }

  int64_t Diagonal(int64_t i) const {
    return i + p_.hidden_keys + lengths_.keys - lengths_.queries;
  }
  int64_t AlibiOrigin(int64_t i) const { return p_.soft_cap != 0 ? i : Diagonal(i); }

  float Descaling(Descale which, int64_t head) const {
    return in_.DescaleOf(which, static_cast<int64_t>(request_), head / (p_.q_heads / p_.kv_heads));
  }

  float Slope(int64_t head) const {
    const auto n = static_cast<int64_t>(std::bit_floor<uint64_t>(p_.q_heads));
    const int64_t numerator = head < n ? -8 * (head + 1) : -4 * (2 * (head - n) + 1);
    return kLog2E * Exp2(static_cast<float>(numerator) / static_cast<float>(n));
  }

  bool Sees(int64_t i, int64_t key) const {
    if (p_.window_left >= 0 && Diagonal(i) - key > p_.window_left) return false;
    if (p_.window_right >= 0 && key - Diagonal(i) > p_.window_right) return false;
    if (!p_.custom_mask) return !p_.causal || key <= Diagonal(i);
    const int64_t bit = i * lengths_.keys + key - p_.hidden_keys;
    return (in_.mask.bytes()[in_.mask_starts[request_] + bit / 8] >> bit % 8 & 1) != 0;
  }

  RowSums Attend(int64_t i, int64_t head) const {
    Floats channels = VectorOf(in_.q, first_query_ + i, head);
    if (p_.rope) {
      Rotate(*p_.rope, p_.ComputeType(),
             in_.q_positions.empty() ? Diagonal(i) : in_.q_positions[first_query_ + i], channels);
    }
    const SlicedVector q = SlicedAsKey(channels);
    const auto scale =
        static_cast<float>(p_.SmScale() * (p_.q_scale * p_.k_scale) * std::numbers::log2e) *
        Descaling(kOfQ, head) * Descaling(kOfK, head);
    const float cap = static_cast<float>(p_.soft_cap) * kLog2E;
    const int64_t kv_head = head / (p_.q_heads / p_.kv_heads);

    std::vector<SeenKey> seen;
    for (int64_t j = 0; j < lengths_.keys; ++j) {
      const int64_t key = p_.hidden_keys + j;
      if (Sees(i, key)) seen.push_back({key, &keys_[kv_head][j], &values_[kv_head][j]});
    }
    SetReproducibleLogits(q, scale, seen);
    for (auto& [key, channels, values, logit] : seen) {
      if (p_.alibi) logit = std::fma(Slope(head), static_cast<float>(key - AlibiOrigin(i)), logit);
      if (cap != 0) logit = ReproducibleSoftCap(logit, cap);
      if (p_.alibi_slopes) {
        const float slope = static_cast<float>(in_.alibi_slopes.Get(head)) * kLog2E;
        logit = std::fma(-slope, static_cast<float>(std::abs(key - Diagonal(i))), logit);
      }
    }
    return ReproducibleSums(seen, p_.ValueDim(), p_.ComputeType());
  }

  const AttentionProblem& p_;
  const AttentionInputs& in_;
  size_t request_;
  Request lengths_;
  int64_t first_query_;
  // By KV head and key.
  std::vector<std::vector<SlicedVector>> keys_;
  std::vector<std::vector<SlicedVector>> values_;
};

}  // namespace

AttentionOutputs ReproducibleAttention(const AttentionProblem& problem,
                                       const AttentionInputs& inputs) {
  std::vector<double> o;
  std::vector<double> lse;
  for (size_t request = 0; request < problem.requests.size(); ++request) {
    const RequestReference reference(problem, inputs, request);
    for (int64_t row = 0; row < problem.requests[request].queries * problem.q_heads; ++row) {
      reference.AppendRow(row / problem.q_heads, row % problem.q_heads, o, lse);
    }
  }
  const int64_t tokens = inputs.q.shape()[0];
  return {
      OutputOf(problem.OutputType(), {tokens, problem.q_heads, problem.ValueDim()}, std::move(o)),
      OutputOf(DataType::kF32, {tokens, problem.q_heads, 1}, std::move(lse))};
}

AttentionOutputs ReproducibleMerge(const AttentionOutputs& parts, int64_t tokens, DataType output,
                                   LseBase base) {
  const int64_t heads = parts.o.shape()[1];
  const int64_t width = parts.o.shape()[2];
  std::vector<double> o;
  std::vector<double> lse;
  for (int64_t row = 0; row < tokens * heads; ++row) {
    float top = -INFINITY;
    float total = 0;
    Floats sums(width);
    Floats shrunk_sums(width);  // For those that overflow.
    for (int64_t at = row; at < parts.lse.size(); at += tokens * heads) {
      const auto own = static_cast<float>(parts.lse.Get(at));
      if (own == -INFINITY) continue;
      const float lesser = Exp2(-std::abs(own - top) * (base == LseBase::kTwo ? 1 : kLog2E));
      const auto [old_weight, weight] =
          own > top ? std::pair(lesser, 1.0F) : std::pair(1.0F, lesser);
      top = std::max(top, own);
      total = std::fma(total, old_weight, weight);
      const Floats values = VectorOf(parts.o, at / heads, at % heads);
      for (int64_t d = 0; d < width; ++d) {
        sums[d] = sums[d] * old_weight + values[d] * weight;
        shrunk_sums[d] = shrunk_sums[d] * old_weight + values[d] * 0x1p-32F * weight;
      }
    }
    const float factor = total == 0 ? 1 : 1 / total;
    for (int64_t d = 0; d < width; ++d)
      o.push_back(std::isfinite(sums[d]) ? sums[d] * factor : shrunk_sums[d] * factor * 0x1p32F);
    const float growth = total == 0 ? 0 : Log2(total) * (base == LseBase::kTwo ? 1 : kLn2);
    lse.push_back(top + growth);
  }
  return {OutputOf(output, {tokens, heads, width}, std::move(o)),
          OutputOf(DataType::kF32, {tokens, heads, 1}, std::move(lse))};
}

}  // namespace lockstep::conformance
