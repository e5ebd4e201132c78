#include "tools/bench/peers/conditions.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "common/runtime/status_macros.h"

namespace lockstep::bench {

Condition Multiple(const char* name, int64_t value, int64_t of) {
  return {value % of == 0, absl::StrCat(name, " to be a multiple of ", of)};
}

absl::Status Require(std::initializer_list<Condition> conditions) {
  for (const Condition& condition : conditions) {
    if (!condition.holds) return absl::UnimplementedError("the kernel needs " + condition.needs);
  }
  return absl::OkStatus();
}

absl::Status RequirePlainAttention(const AttentionProblem& problem) {
  const AttentionProblem& p = problem;
  const auto is_filled = [&](const conformance::Request& request) {
    return request.queries > 0 && request.keys >= (p.causal ? request.queries : 1);
  };
  return Require({
      {p.type == DataType::kBf16 && p.OutputType() == DataType::kBf16, "bf16 queries and outputs"},
      {p.window_left < 0 && p.window_right < 0 && !p.custom_mask,
       "a call without a window or a custom mask"},
      {!p.IsMla(), "separate keys and values"},
      {!p.sinks, "a call without sinks"},
      {p.soft_cap == 0, "a call without a soft cap"},
      {!p.alibi && !p.alibi_slopes && !p.rope, "a call without ALiBi or RoPE"},
      {p.q_scale == 1, "unscaled queries"},
      {!p.q.head_major && !p.k.head_major && !p.v.head_major, "the NHD layout"},
      {std::ranges::all_of(p.requests, is_filled), "queries in every request, and a key for each"},
  });
}

absl::Status RequirePlainUnpagedAttention(const AttentionProblem& problem) {
  const AttentionProblem& p = problem;
  LOCKSTEP_RETURN_IF_ERROR(RequirePlainAttention(p));
  return Require({{p.CacheType() == DataType::kBf16, "bf16 keys and values"},
                  {p.k_scale == 1 && p.v_scale == 1, "unscaled keys and values"},
                  {p.page_size == 0, "keys without pages"}});
}

}  // namespace lockstep::bench
