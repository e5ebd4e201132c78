// The `params` of attention, which a call file and a list of calls spell alike.
#pragma once

#include <optional>

#include "common/attention.h"
#include "common/data_type.h"
#include "conformance/attention/problem.h"
#include "tools/base/params.h"

namespace lockstep::bench {

inline std::optional<DataType> ReadOutputType(base::ParamReader& in) {
  return in.Type("out_dtype", {DataType::kF16, DataType::kBf16, DataType::kF32, DataType::kF8E4M3,
                               DataType::kF8E4M3Fnuz});
}

inline LseBase ReadLseBase(base::ParamReader& in) {
  return static_cast<LseBase>(in.Choice("lse_base", {"e", "2"}).value_or(0));
}

// Those of every operator. By default the cache has the layout of q.
inline void ReadAttentionParams(base::ParamReader& in, conformance::AttentionProblem& p) {
  p.causal = in.Param<bool>("causal").value_or(false);
  p.sm_scale = in.Param<double>("sm_scale");
  p.k.head_major = p.v.head_major =
      in.Choice("kv_layout", {"NHD", "HND"}).value_or(p.q.head_major ? 1 : 0) == 1;
  p.output = ReadOutputType(in);
  p.lse = ReadLseBase(in);
  p.parts = in.Integer("kv_splits", 0);
}

// Those that MLA shares with prefill.
inline void ReadScales(base::ParamReader& in, conformance::AttentionProblem& p) {
  in.Override("q_scale", p.q_scale);
  in.Override("k_scale", p.k_scale);
  in.Override("v_scale", p.v_scale);
}

// Those that only prefill has.
inline void ReadPrefillParams(base::ParamReader& in, conformance::AttentionProblem& p) {
  conformance::ForEachScalarOption(
      [&](const char* name, auto field, auto) { in.Override(name, p.*field); });
  const std::optional<double> theta = in.Param<double>("rope_theta");
  const std::optional<double> scale = in.Param<double>("rope_scale");
  if (theta) p.rope = {*theta, scale.value_or(1)};
  in.Require(theta || !scale, "rope_scale needs rope_theta");
}

}  // namespace lockstep::bench
