#include "tools/bench/peers/triton/call.h"

#include <algorithm>
#include <array>
#include <nlohmann/json.hpp>
#include <variant>
#include <vector>

namespace lockstep::bench {
namespace {

using nlohmann::json;

json FieldsOf(const CopyProblem& /*p*/) { return {}; }

json FieldsOf(const GemmProblem& p) {
  // In the order of Scaling.
  constexpr std::array kScalings = {"none", "tensor", "rows", "blocks", "mx"};
  if (p.bias || p.batch != 1 || p.a_scale != p.b_scale) return {};
  return {{"op", "gemm"},
          {"m", p.m},
          {"n", p.n},
          {"k", p.k},
          {"type", DataTypeName(p.input)},
          {"scaling", kScalings.at(static_cast<size_t>(p.a_scale))},
          {"output", DataTypeName(p.output)}};
}

json FieldsOf(const AttentionProblem& p) {
  if (p.lse || p.custom_mask || p.alibi || p.rope || p.q_scale != 1 || p.k.head_major ||
      p.alibi_slopes || p.window_right >= 0 || p.IsMla()) {
    return {};
  }
  std::vector<int64_t> queries;
  std::vector<int64_t> keys;
  for (const conformance::Request& request : p.requests) {
    queries.push_back(request.queries);
    keys.push_back(request.keys);
  }
  return {{"op", "attention"},
          {"queries", queries},
          {"keys", keys},
          {"heads", p.q_heads},
          {"kv_heads", p.kv_heads},
          {"d_qk", p.dim},
          {"d_v", p.ValueDim()},
          {"type", DataTypeName(p.type)},
          {"kv_type", DataTypeName(p.CacheType())},
          {"output", DataTypeName(p.OutputType())},
          {"page_size", p.page_size},
          {"causal", p.causal},
          {"scale", p.SmScale()},
          {"window_left", p.window_left},
          {"soft_cap", p.soft_cap},
          {"has_sinks", p.sinks},
          {"has_kv_scales", p.k_scale != 1 || p.v_scale != 1}};
}

json FieldsOf(const GdnProblem& p) {
  if (p.checkpoints.every != 0) return nullptr;
  return {{"op", p.is_scan ? "gdn_fwd_h" : "gdn"},
          {"lengths", p.lengths},
          {"heads", p.heads},
          {"key_heads", p.key_heads},
          {"d_k", p.d_k},
          {"d_v", p.d_v},
          {"is_scan", p.is_scan},
          {"has_pool", !p.indices.empty()},
          {"stand_in", p.is_scan ? std::vector<int64_t>() : TritonStandIn(p).lengths}};
}

}  // namespace

std::optional<std::string> TritonCall(const Problem& problem, Arch arch) {
  json fields = std::visit([](const auto& p) { return FieldsOf(p); }, problem);
  if (fields.is_null()) return std::nullopt;
  fields["arch"] = ArchName(arch);
  return fields.dump();
}

GdnProblem TritonStandIn(GdnProblem problem) {
  constexpr int64_t kOverOneChunk = 70;
  constexpr int64_t kFewTokens = 5;
  const auto [shortest, longest] = std::ranges::minmax(problem.lengths);
  const bool has_several = problem.Sequences() > 1;
  problem.lengths = {std::min(longest, kOverOneChunk)};
  if (has_several)
    problem.lengths.push_back(std::min(shortest, shortest < longest ? kFewTokens : kOverOneChunk));
  problem.indices.clear();
  return problem;
}

}  // namespace lockstep::bench
