#include "tools/cli/check/operator_error.h"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <numeric>
#include <string>
#include <variant>
#include <vector>

#include "common/runtime/status_macros.h"
#include "conformance/support/tensor.h"
#include "tools/cli/call_file.h"
#include "tools/cli/numbers.h"

namespace lockstep::cli {
namespace {

using conformance::HostTensor;

// With the margin of `check`, this is the 0.5% to which the conformance cases hold the operator.
constexpr double kGdnError = 0.004;
// Junk in keys that no query sees must not open the limit wide.
constexpr double kLargestLogitVariance = 256;
constexpr double kLargestUnderflowError = 0.05;

double Number(const Params& params, const std::string& name, double fallback) {
  const double* value = params.contains(name) ? std::get_if<double>(&params.at(name)) : nullptr;
  return value != nullptr ? *value : fallback;
}

// The mean square of each pair of channels that RoPE turns together.
std::vector<double> PairPowers(const HostTensor& vectors) {
  std::vector<double> powers(vectors.shape().back() / 2);
  int64_t finite = 0;
  for (int64_t i = 0; i < vectors.size(); ++i) {
    const double value = vectors.Get(i);
    if (!std::isfinite(value)) continue;
    powers[i % std::ssize(powers)] += value * value;
    ++finite;
  }
  const double count = std::max(1.0, static_cast<double>(finite) / std::ssize(powers));
  for (double& power : powers) power /= count;
  return powers;
}

// Of the logits, if the channels are independent.
double LogitVariance(const HostTensor& q, const HostTensor& k, const Params& params) {
  const double scale = Number(params, "sm_scale", 1 / std::sqrt(q.shape().back())) *
                       Number(params, "q_scale", 1) * Number(params, "k_scale", 1);
  const std::vector<double> q_powers = PairPowers(q);
  const std::vector<double> k_powers = PairPowers(k);
  const double sum = std::inner_product(q_powers.begin(), q_powers.end(), k_powers.begin(), 0.0);
  return std::min(kLargestLogitVariance, 2 * scale * scale * sum);
}

// The RMS of normal values with the same median size. Junk and outliers do not move it.
double TypicalSize(const Numbers& numbers) {
  constexpr int64_t kMostSamples = 100'003;
  const int64_t count = conformance::ElementCount(numbers.shape);
  std::vector<double> sizes;
  for (int64_t i = 0; i < count; i += count / kMostSamples | 1) {
    const double size = std::abs(numbers.at(i));
    if (size > 0 && std::isfinite(size)) sizes.push_back(size);
  }
  if (sizes.empty()) return 0;
  std::ranges::nth_element(sizes, sizes.begin() + std::ssize(sizes) / 2);
  return sizes[sizes.size() / 2] / 0.6745;
}

// An f16 weight far below its row's largest is subnormal, so its error is absolute. That shows
// where the output is much smaller than the values, as beside a sink key whose value is 0.
absl::StatusOr<double> UnderflowError(const Safetensors& call, const Params& params) {
  if (!call.Has("v") || !call.Has("expected.o")) return 0;
  LOCKSTEP_ASSIGN_OR_RETURN(const Numbers v, Numbers::Of(call, "v"));
  LOCKSTEP_ASSIGN_OR_RETURN(const Numbers o, Numbers::Of(call, "expected.o"));
  const double output = TypicalSize(o);
  if (output == 0 || v.shape.size() < 3) return 0;
  // In every layout, one of the two axes before the channels is that of the heads.
  const int64_t key_size = v.shape.back() * std::min(v.shape.rbegin()[1], v.shape.rbegin()[2]);
  const int64_t keys = conformance::ElementCount(v.shape) / std::max<int64_t>(1, key_size);
  const double values = TypicalSize(v) * std::abs(Number(params, "v_scale", 1));
  return std::min(kLargestUnderflowError, 0x1p-24 * std::sqrt(keys / 12.0) * values / output);
}

// The weights are rounded to 16 bits. That counts at its worst, since a row may rest on one
// key. RoPE rounds q and k too, which moves each logit in proportion to the logits' spread.
absl::StatusOr<double> AttentionError(const Safetensors& call) {
  LOCKSTEP_ASSIGN_OR_RETURN(const HostTensor* q, FindTensor(call, "q"));
  LOCKSTEP_ASSIGN_OR_RETURN(const Params params, ParseParams(call, "params"));
  DataType type = q->type();
  if (type == DataType::kF8E4M3 || type == DataType::kF8E4M3Fnuz) {
    const bool gives_f16 = params.contains("out_dtype") &&
                           params.at("out_dtype") == Params::mapped_type(std::string("f16"));
    type = gives_f16 ? DataType::kF16 : DataType::kBf16;
  }
  if (type != DataType::kF16 && type != DataType::kBf16)
    return base::Invalid("q is ", DataTypeName(type), ", not f16, bf16 or fp8");
  const double roundoff = conformance::UnitInLastPlace(type, 1) / 2;
  double weights = roundoff;
  if (type == DataType::kF16) {
    LOCKSTEP_ASSIGN_OR_RETURN(const double underflow, UnderflowError(call, params));
    weights = std::hypot(roundoff, underflow);
  }
  if (!params.contains("rope_theta")) return weights;
  LOCKSTEP_ASSIGN_OR_RETURN(const HostTensor* k, FindTensor(call, "k"));
  if (q->size() == 0 || k->size() == 0) return weights;
  if (q->shape().empty() || k->shape().empty() || q->shape().back() != k->shape().back() ||
      q->shape().back() % 2 != 0) {
    return base::Invalid("RoPE needs q and k with the same even number of channels");
  }
  // Each of the two roundings has a mean square of at most a third of the roundoff's square.
  return std::hypot(weights, roundoff * std::sqrt(2 * LogitVariance(*q, *k, params) / 3));
}

}  // namespace

absl::StatusOr<double> OperatorError(const Safetensors& call) {
  const std::string op = OpOf(call.metadata);
  if (op == "prefill" || op == "mha" || op == "mla") return AttentionError(call);
  return op == "gdn" || op == "gdn_fwd_h" ? kGdnError : 0;
}

}  // namespace lockstep::cli
