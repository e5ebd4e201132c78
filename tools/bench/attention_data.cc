#include "tools/bench/attention_data.h"

#include <hip/hip_runtime_api.h>

#include <algorithm>
#include <functional>
#include <map>
#include <numbers>
#include <span>
#include <utility>
#include <vector>

#include "common/device.h"
#include "common/layout.h"
#include "common/status_macros.h"
#include "conformance/attention_reference.h"
#include "conformance/random.h"

namespace lockstep::bench {
namespace {

// A kernel may rescale only when a row's maximum grows, which repeated keys would never make it do.
constexpr int64_t kDistinctKeyElements = 16 << 20;

int64_t SlotsPerEntry(const AttentionProblem& p) { return std::max<int64_t>(p.page_size, 1); }

std::vector<int32_t> Starts(int64_t batch, const std::function<int64_t(int64_t)>& length) {
  std::vector<int32_t> starts = {0};
  for (int64_t i = 0; i < batch; ++i) starts.push_back(starts.back() + length(i));
  return starts;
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
      first_queries(Starts(problem.batch, [&](int64_t i) { return problem.QueriesOf(i); })),
      first_keys(
          Starts(problem.batch,
                 [&](int64_t i) { return CeilDiv(problem.KeysOf(i), SlotsPerEntry(problem)); })),
      q("q", Element::kBf16, first_queries.back(), problem.heads * problem.d_qk),
      k("k", Element::kBf16, first_keys.back() * SlotsPerEntry(problem),
        problem.kv_heads * problem.d_qk, kDistinctKeyElements),
      v("v", Element::kBf16, k.rows(), problem.kv_heads * problem.d_v) {
  if (problem.page_size > 0)
    page_table = conformance::Random(1, "pages").Permutation(first_keys.back());
}

std::vector<double> AttentionData::Gather(const RandomMatrix& matrix, int64_t request,
                                          int64_t head) const {
  const int64_t width = matrix.columns() / problem.kv_heads;
  const int64_t slots = SlotsPerEntry(problem);
  std::vector<double> values(problem.KeysOf(request) * width);
  for (int64_t key = 0; key < problem.KeysOf(request); ++key) {
    const int64_t entry = first_keys[request] + key / slots;
    const int64_t row = page_table.empty() ? entry : page_table[entry] * slots + key % slots;
    matrix.Values(row, head * width, std::span(values).subspan(key * width, width));
  }
  return values;
}

AttentionOutputs AttentionData::PoisonedOutputs(JobMemory& memory) const {
  const AttentionProblem& p = problem;
  return {memory.Poisoned(DataType::kBf16, q.rows(), p.heads * p.d_v),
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
    const int64_t request =
        std::ranges::upper_bound(first_queries, block.row) - first_queries.begin() - 1;
    by_kv_head[{request, head / (p.heads / p.kv_heads)}].push_back(&block);
  }

  const double roundoff = Roundoff(DataType::kBf16, rounding);
  const conformance::AttentionRoundoff roundoffs = {.probability = roundoff, .output = roundoff};
  Comparison comparison(report);
  for (const auto& [place, rows] : by_kv_head) {
    const auto [request, kv_head] = place;
    const conformance::KvHead kv = {p.KeysOf(request), p.d_qk, p.d_v, Gather(k, request, kv_head),
                                    Gather(v, request, kv_head)};
    for (const Block* block : rows) {
      const int64_t head = block->column / p.d_v;
      const int64_t query = block->row - first_queries[request];
      std::vector<double> channels(p.d_qk);
      q.Values(block->row, head * p.d_qk, channels);
      const conformance::AttentionRow expected = conformance::Attend(
          {channels, query, p.QueriesOf(request)}, kv, {.scale = p.Scale(), .causal = p.causal});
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
