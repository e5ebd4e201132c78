#include "tools/bench/ops/gemm/data.h"

#include <algorithm>
#include <cmath>

#include "common/runtime/status_macros.h"
#include "conformance/gemm/reference.h"
#include "tools/bench/job/random_matrix.h"

namespace lockstep::bench {
namespace {

// No matrix instruction has a smaller tile.
constexpr int kBlock = 16;
// Applying the scales and the bias.
constexpr int kStepsAfterSum = 4;

conformance::HostScales RandomScales(const GemmProblem& p, bool of_b) {
  const Scaling kind = of_b ? p.b_scale : p.a_scale;
  if (kind == Scaling::kNone) return {};
  const conformance::Shape shape = ScaleShape(p, of_b);
  return {kind, RandomMatrix(of_b ? "b scale" : "a scale",
                             kind == Scaling::kMx ? DataType::kF8E8M0 : DataType::kF32, shape[0],
                             shape[1])};
}

absl::Status CompareBlock(const GemmData& data, const Block& block, const GemmRounding& rounding,
                          Comparison& comparison) {
  const GemmProblem& p = data.problem;
  const int64_t rows = block.values.shape()[0];
  const int64_t columns = block.values.shape()[1];
  std::vector<conformance::GemmSums> parts;
  for (size_t i = 0; i <= rounding.cuts.size(); ++i) {
    const int64_t begin = i == 0 ? 0 : rounding.cuts[i - 1];
    const int64_t end = i == rounding.cuts.size() ? p.k : rounding.cuts[i];
    parts.push_back(
        SumProducts(data.inputs, {block.row, rows}, {block.column, columns}, {begin, end - begin}));
  }

  const double roundoff = Roundoff(p.output, rounding.rounding);
  const double summing =
      roundoff == 0 ? 0 : (p.k + kStepsAfterSum) * Roundoff(DataType::kF32, rounding.rounding);
  for (int64_t i = 0; i < rows * columns; ++i) {
    const int64_t row = block.row + i / columns;
    const int64_t column = block.column + i % columns;
    const auto [row_scale, column_scale, bias] =
        conformance::Epilogue::Of(data.inputs, row, column);
    double gains = std::max(bias, 0.0);
    double losses = std::max(-bias, 0.0);
    double a_squares = 0;
    double b_squares = 0;
    for (const conformance::GemmSums& part : parts) {
      const double value = part.values[i] * row_scale * column_scale;
      (value > 0 ? gains : losses) += std::abs(value);
      a_squares += part.a_squares[i / columns];
      b_squares += part.b_squares[i % columns];
    }
    // Each part is rounded, and so is each running total, which in any order lies between -losses
    // and gains.
    const double unrounded =
        summing * std::sqrt(a_squares * b_squares) * std::abs(row_scale * column_scale);
    const double rounded = gains + losses + rounding.cuts.size() * std::max(gains, losses);
    const double bound = (unrounded + roundoff * rounded) * std::pow(1 + roundoff, parts.size());
    LOCKSTEP_RETURN_IF_ERROR(
        comparison.Add(row, column, block.values.Get(i), gains - losses, bound));
  }
  return absl::OkStatus();
}

}  // namespace

GemmData::GemmData(const GemmProblem& problem)
    : problem(problem),
      inputs{RandomMatrix("a", problem.input, problem.m, problem.k),
             RandomMatrix("b", problem.input, problem.n, problem.k), RandomScales(problem, false),
             RandomScales(problem, true)} {
  if (problem.bias) inputs.bias = RandomMatrix("bias", *problem.bias, 1, problem.n);
}

absl::StatusOr<CheckReport> GemmData::Check(const Output& c, const GemmRounding& rounding,
                                            const CheckOptions& options) const {
  CheckReport report;
  LOCKSTEP_ASSIGN_OR_RETURN(const std::vector<Block> blocks,
                            ReadWrittenBlocks(c, kBlock, kBlock, problem.k, options, report));
  Comparison comparison(report);
  for (const Block& block : blocks) {
    LOCKSTEP_RETURN_IF_ERROR(CompareBlock(*this, block, rounding, comparison));
  }
  // The roundings to the output type are independent; truncation in the sum may all go one way.
  LOCKSTEP_RETURN_IF_ERROR(comparison.Finish(
      Roundoff(problem.output, rounding.rounding) * std::sqrt(1 + rounding.cuts.size()) +
      (problem.k + kStepsAfterSum) * Roundoff(DataType::kF32, rounding.rounding) / 2));
  return report;
}

}  // namespace lockstep::bench
