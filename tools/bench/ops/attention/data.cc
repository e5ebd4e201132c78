#include "tools/bench/ops/attention/data.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <utility>
#include <vector>

#include "common/runtime/status_macros.h"
#include "conformance/attention/expected.h"
#include "conformance/attention/operands.h"
#include "conformance/support/random.h"
#include "tools/bench/job/random_matrix.h"

namespace lockstep::bench {
namespace {

using conformance::HeadsShape;
using conformance::HostTensor;
using conformance::Request;

// A kernel may rescale only when a row's maximum grows, which repeated keys would never make it do.
constexpr int64_t kDistinctKeyElements = 16 << 20;

absl::Status CompareLse(const Output& lse, int64_t row, int64_t column, double expected,
                        double bound) {
  HostTensor actual(lse.type, {1});
  LOCKSTEP_RETURN_IF_ERROR(lse.Read(row, column, actual.bytes()));
  CheckReport report;
  return Within("LSE", Comparison(report).Add(row, column, actual.Get(0), expected, bound));
}

}  // namespace

AttentionData::AttentionData(const AttentionProblem& problem) : problem(problem) {
  const AttentionProblem& p = problem;
  int64_t outer = p.dense ? std::ssize(p.requests) : 1;
  const int64_t queries = p.Starts(&Request::queries).back();
  inputs.q = Resized(RandomMatrix("q", p.type, queries, p.q_heads * p.dim),
                     {outer, queries / outer, p.q_heads, p.dim});
  if (p.page_size > 0) {
    outer = p.FirstPages().back();
    inputs.page_indices = conformance::Random(kSeed, "pages").Permutation(outer);
  }
  const int64_t slots = p.page_size > 0 ? outer * p.page_size : p.Starts(&Request::keys).back();
  inputs.k =
      Resized(RandomMatrix("k", p.CacheType(), slots, p.kv_heads * p.dim, kDistinctKeyElements),
              HeadsShape{outer, slots / outer, p.kv_heads, p.dim}.In(p.k));
  if (!p.IsMla()) {
    inputs.v = Resized(RandomMatrix("v", p.CacheType(), slots, p.kv_heads * p.ValueDim()),
                       HeadsShape{outer, slots / outer, p.kv_heads, p.ValueDim()}.In(p.v));
  }
  conformance::Random random(kSeed, "options");
  p.DrawOptions(random, inputs);
}

AttentionOutputs AttentionData::Upload(conformance::Operands& operands) const {
  const AttentionProblem& p = problem;
  conformance::Upload(p, inputs, operands);
  return {Output::Of(operands.views()["o"], p.q_heads * p.ValueDim()),
          Output::Poisoned(operands, "head-major lse", DataType::kF32,
                           std::ssize(p.requests) * p.q_heads, p.Longest().queries)};
}

absl::StatusOr<CheckReport> AttentionData::Check(const AttentionOutputs& outputs, Rounding rounding,
                                                 const CheckOptions& options,
                                                 std::optional<DataType> probability_type) const {
  const AttentionProblem& p = problem;
  const int64_t d_v = p.ValueDim();
  CheckReport report;
  // Each product is also added to a sum of magnitudes.
  const int64_t element_cost = 2 * p.Longest().keys * (p.dim + d_v) / d_v;
  LOCKSTEP_ASSIGN_OR_RETURN(const std::vector<Block> blocks,
                            ReadWrittenBlocks(outputs.o, 1, d_v, element_cost, options, report));
  const std::vector<int32_t> first_queries = p.Starts(&Request::queries);
  std::map<std::pair<int64_t, int64_t>, std::vector<const Block*>> by_kv_head;
  for (const Block& block : blocks) {
    const int64_t request =
        std::ranges::upper_bound(first_queries, block.row) - first_queries.begin() - 1;
    by_kv_head[{request, block.column / d_v / (p.q_heads / p.kv_heads)}].push_back(&block);
  }

  const conformance::AttentionRoundoff roundoff = {
      .probability = Roundoff(probability_type.value_or(p.ComputeType()), rounding),
      .output = Roundoff(p.OutputType(), rounding),
      .output_underflow = conformance::UnitInLastPlace(p.OutputType(), 0) / 2};
  Comparison comparison(report);
  for (const auto& [place, rows] : by_kv_head) {
    const auto [request, kv_head] = place;
    const conformance::HeadGroup group(p, inputs, request, kv_head);
    for (const Block* block : rows) {
      const int64_t head = block->column / d_v;
      const conformance::AttentionRow expected = group.Row(block->row, head, /*with_model=*/false);
      for (int64_t d = 0; d < d_v; ++d) {
        LOCKSTEP_RETURN_IF_ERROR(comparison.Add(block->row, block->column + d, block->values.Get(d),
                                                expected.output[d],
                                                OutputBound(expected, d, roundoff)));
      }
      if (!p.lse) continue;
      LOCKSTEP_RETURN_IF_ERROR(CompareLse(outputs.lse, request * p.q_heads + head,
                                          block->row - first_queries[request], expected.lse,
                                          LseBound(expected, roundoff)));
    }
  }
  // Two independent roundings.
  LOCKSTEP_RETURN_IF_ERROR(comparison.Finish(std::hypot(roundoff.probability, roundoff.output)));
  return report;
}

}  // namespace lockstep::bench
