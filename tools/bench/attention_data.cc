#include "tools/bench/attention_data.h"

#include <hip/hip_runtime_api.h>

#include <map>
#include <numbers>
#include <span>
#include <utility>
#include <vector>

#include "common/device.h"
#include "common/status_macros.h"
#include "conformance/attention_reference.h"

namespace lockstep::bench {
namespace {

// A kernel may rescale only when a row's maximum grows, which repeated keys would never make it do.
constexpr int64_t kDistinctKeyElements = 16 << 20;

std::vector<double> Channels(const RandomMatrix& matrix, int64_t first_token, int64_t tokens,
                             int64_t head, int64_t width) {
  std::vector<double> values(tokens * width);
  for (int64_t t = 0; t < tokens; ++t) {
    matrix.Values(first_token + t, head * width, std::span(values).subspan(t * width, width));
  }
  return values;
}

absl::Status CompareLse(const Output& lse, int64_t row, int64_t column, double expected,
                        double bound) {
  float actual = 0;
  LOCKSTEP_RETURN_IF_ERROR(
      HipStatus(hipMemcpy(&actual, lse.data + row * lse.RowBytes() + column * sizeof actual,
                          sizeof actual, hipMemcpyDeviceToHost),
                "reading the LSE"));
  CheckReport report;
  const absl::Status status = Comparison(report).Add(row, column, actual, expected, bound);
  return status.ok() ? status : absl::DataLossError("LSE: " + std::string(status.message()));
}

}  // namespace

AttentionData::AttentionData(const AttentionProblem& problem)
    : problem(problem),
      q("q", Element::kBf16, problem.batch * problem.queries, problem.heads * problem.d_qk),
      k("k", Element::kBf16, problem.batch * problem.keys, problem.kv_heads * problem.d_qk,
        kDistinctKeyElements),
      v("v", Element::kBf16, problem.batch * problem.keys, problem.kv_heads * problem.d_v) {}

AttentionOutputs AttentionData::PoisonedOutputs(JobMemory& memory) const {
  const AttentionProblem& p = problem;
  return {memory.Poisoned(DataType::kBf16, p.batch * p.queries, p.heads * p.d_v),
          memory.Poisoned(DataType::kF32, p.batch * p.heads, p.queries)};
}

absl::StatusOr<CheckReport> AttentionData::Check(const AttentionOutputs& outputs, Rounding rounding,
                                                 const CheckOptions& options) const {
  const AttentionProblem& p = problem;
  CheckReport report;
  // Each product is also added to a sum of magnitudes.
  const int64_t element_cost = 2 * p.keys * (p.d_qk + p.d_v) / p.d_v;
  LOCKSTEP_ASSIGN_OR_RETURN(const std::vector<Block> blocks,
                            ReadWrittenBlocks(outputs.o, 1, p.d_v, element_cost, options, report));
  std::map<std::pair<int64_t, int64_t>, std::vector<const Block*>> by_kv_head;
  for (const Block& block : blocks) {
    const int64_t head = block.column / p.d_v;
    by_kv_head[{block.row / p.queries, head / (p.heads / p.kv_heads)}].push_back(&block);
  }

  const double roundoff = Roundoff(DataType::kBf16, rounding);
  const conformance::AttentionRoundoff roundoffs = {.probability = roundoff, .output = roundoff};
  Comparison comparison(report);
  for (const auto& [place, rows] : by_kv_head) {
    const auto [request, kv_head] = place;
    const conformance::KvHead kv = {p.keys, p.d_qk, p.d_v,
                                    Channels(k, request * p.keys, p.keys, kv_head, p.d_qk),
                                    Channels(v, request * p.keys, p.keys, kv_head, p.d_v)};
    for (const Block* block : rows) {
      const int64_t head = block->column / p.d_v;
      const int64_t query = block->row % p.queries;
      const conformance::AttentionRow expected =
          conformance::Attend({Channels(q, block->row, 1, head, p.d_qk), query, p.queries}, kv,
                              {.scale = p.Scale(), .causal = p.causal});
      for (int64_t d = 0; d < p.d_v; ++d) {
        LOCKSTEP_RETURN_IF_ERROR(comparison.Add(block->row, block->column + d, block->values.Get(d),
                                                expected.output[d],
                                                OutputBound(expected, d, roundoffs)));
      }
      if (!p.lse) continue;
      LOCKSTEP_RETURN_IF_ERROR(CompareLse(outputs.lse, request * p.heads + head, query,
                                          expected.lse, LseBound(expected, roundoffs)));
    }
  }
  // Two independent roundings.
  LOCKSTEP_RETURN_IF_ERROR(comparison.Finish(roundoff * std::numbers::sqrt2));
  return report;
}

}  // namespace lockstep::bench
