#include "tools/bench/ops/gemm/data.h"

#include <algorithm>
#include <cmath>

#include "common/device/layout.h"
#include "common/runtime/status_macros.h"
#include "conformance/gemm/reference.h"
#include "tools/bench/job/random_matrix.h"

namespace lockstep::bench {
namespace {

// No matrix instruction has a smaller tile.
constexpr int kBlock = 16;
constexpr int kScaleBlock = 128;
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
  const std::vector<int32_t> offsets = p.GroupOffsets();
  const int64_t group = std::ranges::upper_bound(offsets, block.row) - offsets.begin() - 1;
  const int64_t first_weight = group * data.group_columns + block.column;
  std::vector<conformance::GemmSums> parts;
  for (size_t i = 0; i <= rounding.cuts.size(); ++i) {
    const int64_t begin = i == 0 ? 0 : rounding.cuts[i - 1];
    const int64_t end = i == rounding.cuts.size() ? p.k : rounding.cuts[i];
    parts.push_back(
        SumProducts(data.inputs, {block.row, rows}, {first_weight, columns}, {begin, end - begin}));
  }

  const double roundoff = Roundoff(p.output, rounding.rounding);
  const double summing =
      roundoff == 0 ? 0 : (p.k + kStepsAfterSum) * Roundoff(DataType::kF32, rounding.rounding);
  for (int64_t i = 0; i < rows * columns; ++i) {
    const int64_t row = block.row + i / columns;
    const int64_t column = block.column + i % columns;
    const auto [row_scale, column_scale, bias] =
        conformance::Epilogue::Of(data.inputs, row, first_weight + i % columns);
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
    : problem(problem), group_columns(CeilDiv(problem.n, kScaleBlock) * kScaleBlock) {
  GemmProblem all = problem;
  if (!all.groups.empty()) all.n = std::ssize(all.groups) * group_columns;
  inputs = {RandomMatrix("a", all.input, all.m, all.k),
            RandomMatrix("b", all.TypeOfB(), all.n, all.k), RandomScales(all, false),
            RandomScales(all, true)};
  if (all.bias) inputs.bias = RandomMatrix("bias", *all.bias, 1, all.n);
}

conformance::StoredGemm GemmData::Stored() const {
  auto stored = conformance::StoredGemm::Of(problem, inputs);
  const int64_t groups = std::ssize(problem.groups);
  if (groups == 0) return stored;
  stored.group_offsets = conformance::IndexTensor(problem.GroupOffsets());
  for (conformance::HostTensor* weights : {&stored.b, &stored.b_scale}) {
    const conformance::Shape shape = weights->shape();
    if (weights->size() > 0)
      *weights = Resized(std::move(*weights), {groups, shape[0] / groups, shape[1]});
  }
  return stored;
}

absl::StatusOr<CheckReport> GemmData::Check(const Output& c, const GemmRounding& rounding,
                                            const CheckOptions& options) const {
  CheckReport report;
  const bool is_free = rounding.has_free_tiles;
  LOCKSTEP_ASSIGN_OR_RETURN(
      const std::vector<Block> blocks,
      ReadWrittenBlocks(c, is_free ? 1 : kBlock, is_free ? 8 : kBlock, problem.k, options, report));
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
