#include "tools/bench/gdn_data.h"

#include <hip/hip_runtime_api.h>

#include <algorithm>
#include <cmath>
#include <memory>
#include <numeric>
#include <vector>

#include "common/device.h"
#include "common/status_macros.h"
#include "conformance/gdn_reference.h"
#include "conformance/random.h"

namespace lockstep::bench {
namespace {

using conformance::HostTensor;

// With this, the state neither explodes nor is forgotten within a chunk.
constexpr double kStrongestGate = -0.05;
constexpr int64_t kStandInTokens = 70;

// Contenders round at different points, so no bound can be derived for all. In bf16 roundoffs of a
// head's RMS value, these allow twice the error of fla-core on the reference vectors.
constexpr double kRmsLimit = 2;
constexpr double kElementLimit = 32;

RepeatingRows Uniforms(const char* name, const GdnScanProblem& p, double low, double high) {
  conformance::Random random(1, name);
  return {random.Uniforms(DataType::kF32, {p.Tokens(), p.heads}, low, high), p.Tokens()};
}

struct GdnData {
  explicit GdnData(const GdnScanProblem& p)
      : sizes(p),
        q(RepeatingRows::Normals("q", DataType::kBf16, p.Tokens(), p.key_heads * p.d_k, 1)),
        k(RepeatingRows::Normals("k", DataType::kBf16, p.Tokens(), p.key_heads * p.d_k, 1)),
        v(RepeatingRows::Normals("v", DataType::kBf16, p.Tokens(), p.heads * p.d_v, 1)),
        g(Uniforms("g", p, kStrongestGate, 0)),
        beta(Uniforms("beta", p, 0, 1)),
        state(RepeatingRows::Normals("state", DataType::kF32,
                                     std::ssize(p.lengths) * p.heads * p.d_k, p.d_v, 1)) {}

  GdnScanProblem sizes;
  RepeatingRows q, k, v, g, beta, state;
};

// Compares every `step`th row of the output, from `first` on.
absl::Status CompareRows(const Output& output, int64_t first, int64_t step,
                         const std::vector<double>& expected, Comparison& comparison) {
  const double squares =
      std::inner_product(expected.begin(), expected.end(), expected.begin(), 0.0);
  const double bound = kElementLimit * Roundoff(DataType::kBf16, Rounding::kNearest) *
                       std::sqrt(squares / static_cast<double>(expected.size()));
  HostTensor actual(output.type, {output.columns});
  for (int64_t i = 0; i < std::ssize(expected) / output.columns; ++i) {
    const int64_t row = first + i * step;
    LOCKSTEP_RETURN_IF_ERROR(
        HipStatus(hipMemcpy(actual.bytes().data(), output.data + row * output.RowBytes(),
                            output.RowBytes(), hipMemcpyDeviceToHost),
                  "reading the output"));
    for (int64_t c = 0; c < output.columns; ++c) {
      LOCKSTEP_RETURN_IF_ERROR(
          comparison.Add(row, c, actual.Get(c), expected[i * output.columns + c], bound));
    }
  }
  return absl::OkStatus();
}

// Holds an even selection of the heads, with the first and the last, to the recurrence.
absl::StatusOr<CheckReport> Check(const GdnData& data, const GdnOperands& operands,
                                  const CheckOptions& options) {
  const GdnScanProblem& p = data.sizes;
  const int64_t states = std::ssize(p.lengths) * p.heads;
  const int64_t cost = 3 * p.d_k * p.d_v * std::ranges::max(p.lengths);
  const int64_t count = std::min(states, std::max<int64_t>(2, options.budget / cost));
  CheckReport report = {.elements = operands.o.rows * operands.o.columns, .last_written = true};
  Comparison comparison(report);
  for (int64_t i = 0; i < count; ++i) {
    const int64_t state = i * (states - 1) / std::max<int64_t>(1, count - 1);
    const int64_t head = state % p.heads;
    const int64_t key = head / (p.heads / p.key_heads) * p.d_k;
    const int64_t start = std::reduce(p.lengths.begin(), p.lengths.begin() + state / p.heads);
    const int64_t length = p.lengths[state / p.heads];
    const conformance::GdnOutput expected = conformance::RecurGdn(conformance::WithUnitKeys(
        {.length = length,
         .d_k = p.d_k,
         .d_v = p.d_v,
         .q = data.q.Values(start, length, key, p.d_k),
         .k = data.k.Values(start, length, key, p.d_k),
         .v = data.v.Values(start, length, head * p.d_v, p.d_v),
         .log_decay = data.g.Values(start, length, head, 1),
         .beta = data.beta.Values(start, length, head, 1),
         .initial_state = data.state.Values(state * p.d_k, p.d_k, 0, p.d_v),
         .scale = 1 / std::sqrt(static_cast<double>(p.d_k))}));
    LOCKSTEP_RETURN_IF_ERROR(Within(
        "o", CompareRows(operands.o, start * p.heads + head, p.heads, expected.o, comparison)));
    LOCKSTEP_RETURN_IF_ERROR(Within(
        "final state",
        CompareRows(operands.final_state, state * p.d_k, 1, expected.final_state, comparison)));
    report.written += std::ssize(expected.o);
  }
  LOCKSTEP_RETURN_IF_ERROR(
      comparison.Finish(kRmsLimit * Roundoff(DataType::kBf16, Rounding::kNearest)));
  return report;
}

}  // namespace

GdnOperands StageGdn(const GdnProblem& problem, int64_t value_slice, Job& job) {
  const GdnScanProblem& p = problem.sizes;
  const auto data = std::make_shared<const GdnData>(p);
  const GdnOperands operands = {
      .q = data->q.Upload(job.memory),
      .k = data->k.Upload(job.memory),
      .v = data->v.Upload(job.memory),
      .g = data->g.Upload(job.memory),
      .beta = data->beta.Upload(job.memory),
      .initial_state = data->state.Upload(job.memory),
      .o = job.memory.Poisoned(DataType::kBf16, p.Tokens() * p.heads, p.d_v),
      .final_state = job.memory.Poisoned(DataType::kF32, data->state.rows, p.d_v)};
  job.check = [data, operands](const CheckOptions& options) {
    return Check(*data, operands, options);
  };
  job.stand_in = GdnProblem{{{kStandInTokens}, p.heads, p.key_heads, p.d_k, p.d_v}, value_slice};
  return operands;
}

}  // namespace lockstep::bench
