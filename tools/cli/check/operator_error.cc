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

namespace lockstep::cli {
namespace {

using conformance::HostTensor;

// With the margin of `check`, this is the 0.5% to which the conformance cases hold the operator.
constexpr double kGdnError = 0.004;
// Junk in keys that no query sees must not open the limit wide.
constexpr double kLargestLogitVariance = 256;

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

// The weights are rounded to the type of q. That counts at its worst, since a row may rest on one
// key. RoPE rounds q and k too, which moves each logit in proportion to the logits' spread.
absl::StatusOr<double> AttentionError(const Safetensors& call) {
  LOCKSTEP_ASSIGN_OR_RETURN(const HostTensor* q, FindTensor(call, "q"));
  if (q->type() != DataType::kF16 && q->type() != DataType::kBf16) {
    return Invalid("q is ", DataTypeName(q->type()), ", not f16 or bf16");
  }
  const double roundoff = conformance::UnitInLastPlace(q->type(), 1) / 2;
  LOCKSTEP_ASSIGN_OR_RETURN(const Params params, ParseParams(call, "params"));
  if (!params.contains("rope_theta")) return roundoff;
  LOCKSTEP_ASSIGN_OR_RETURN(const HostTensor* k, FindTensor(call, "k"));
  if (q->size() == 0 || k->size() == 0) return roundoff;
  if (q->shape().empty() || k->shape().empty() || q->shape().back() != k->shape().back() ||
      q->shape().back() % 2 != 0) {
    return Invalid("RoPE needs q and k with the same even number of channels");
  }
  // Each of the two roundings has a mean square of at most a third of the roundoff's square.
  return roundoff * std::sqrt(1 + 2 * LogitVariance(*q, *k, params) / 3);
}

}  // namespace

absl::StatusOr<double> OperatorError(const Safetensors& call) {
  const std::string op = OpOf(call.metadata);
  if (op == "prefill" || op == "mha") return AttentionError(call);
  return op == "gdn" || op == "gdn_fwd_h" ? kGdnError : 0;
}

}  // namespace lockstep::cli
