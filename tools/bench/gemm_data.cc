#include "tools/bench/gemm_data.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <span>

#include "common/layout.h"
#include "common/status_macros.h"

namespace lockstep::bench {
namespace {

// No matrix instruction has a smaller tile.
constexpr int kBlock = 16;
constexpr int64_t kPanelDepth = 128;
// Applying the scales and the bias.
constexpr int kStepsAfterSum = 4;

using BlockSums = std::array<std::array<double, kBlock>, kBlock>;

// Sixteen rows of an operand, dequantised one stretch of k at a time.
class Panel {
 public:
  Panel(const RandomMatrix& operand, const RandomMatrix& scales, int64_t scale_depth,
        int64_t scale_rows, int64_t first_row)
      : operand_(operand),
        scales_(scales),
        scale_depth_(scale_depth),
        scale_rows_(scale_rows),
        first_row_(first_row) {}

  void Load(int64_t first, int64_t count) {
    for (int r = 0; r < kBlock; ++r) {
      const int64_t row = first_row_ + r;
      std::array<double, kPanelDepth> values;
      operand_.Values(row, first, std::span(values).first(count));
      for (int64_t i = 0; i < count;) {
        const int64_t group = scale_depth_ == 0 ? 0 : (first + i) / scale_depth_;
        const double scale = scale_depth_ == 0 ? 1 : scales_.Value(row / scale_rows_, group);
        const int64_t end =
            scale_depth_ == 0 ? count : std::min(count, (group + 1) * scale_depth_ - first);
        for (; i < end; ++i) {
          values_[i][r] = values[i] * scale;
          squares_[r] += values_[i][r] * values_[i][r];
        }
      }
    }
  }

  const std::array<double, kBlock>& At(int64_t depth) const { return values_[depth]; }
  // Of all that has been loaded.
  double Norm(int row) const { return std::sqrt(squares_[row]); }

 private:
  const RandomMatrix& operand_;
  const RandomMatrix& scales_;
  int64_t scale_depth_;
  int64_t scale_rows_;
  int64_t first_row_;
  std::array<std::array<double, kBlock>, kPanelDepth> values_ = {};
  std::array<double, kBlock> squares_ = {};
};

BlockSums Multiply(Panel& a, Panel& b, int64_t begin, int64_t end) {
  BlockSums sums = {};
  for (int64_t first = begin; first < end; first += kPanelDepth) {
    const int64_t count = std::min(kPanelDepth, end - first);
    a.Load(first, count);
    b.Load(first, count);
    for (int i = 0; i < kBlock; ++i) {
      std::array<double, kBlock> row = sums[i];
      for (int64_t d = 0; d < count; ++d) {
        for (int j = 0; j < kBlock; ++j) row[j] += a.At(d)[i] * b.At(d)[j];
      }
      sums[i] = row;
    }
  }
  return sums;
}

absl::Status CompareBlock(const GemmData& data, const Block& block, const GemmRounding& rounding,
                          Comparison& comparison) {
  const GemmProblem& p = data.problem;
  Panel a(data.a, data.a_scale, data.format.scale_depth, 1, block.row);
  Panel b(data.b, data.b_scale, data.format.scale_depth, data.format.b_scale_rows, block.column);
  std::vector<BlockSums> parts;
  int64_t begin = 0;
  for (const int64_t cut : rounding.cuts) {
    parts.push_back(Multiply(a, b, begin, cut));
    begin = cut;
  }
  parts.push_back(Multiply(a, b, begin, p.k));

  const double roundoff = Roundoff(p.output, rounding.rounding);
  const double summing =
      roundoff == 0 ? 0 : (p.k + kStepsAfterSum) * Roundoff(DataType::kF32, rounding.rounding);
  const int64_t columns = block.values.shape()[1];
  for (int i = 0; i < block.values.shape()[0]; ++i) {
    for (int j = 0; j < columns; ++j) {
      double gains = 0;
      double losses = 0;
      for (const BlockSums& part : parts) (part[i][j] > 0 ? gains : losses) += std::abs(part[i][j]);
      // The norms bound the sum of |products|. Each part is rounded, and so is each running total,
      // which in any order lies between -losses and gains.
      const double unrounded = summing * a.Norm(i) * b.Norm(j);
      const double rounded = gains + losses + rounding.cuts.size() * std::max(gains, losses);
      const double bound = (unrounded + roundoff * rounded) * std::pow(1 + roundoff, parts.size());
      LOCKSTEP_RETURN_IF_ERROR(comparison.Add(block.row + i, block.column + j,
                                              block.values.Get(i * columns + j), gains - losses,
                                              bound));
    }
  }
  return absl::OkStatus();
}

}  // namespace

GemmFormat FormatOf(const GemmProblem& problem, Arch arch) {
  const Element fp8 = arch == Arch::kGfx942 ? Element::kE4m3Fnuz : Element::kE4m3;
  switch (problem.type) {
    case GemmType::kF16:
      return {Element::kF16};
    case GemmType::kBf16:
      return {Element::kBf16};
    case GemmType::kI8:
      return {Element::kI8};
    case GemmType::kScaledI8:
      return {Element::kI8, Element::kF32Scale, problem.k};
    case GemmType::kScaledFp8:
      return {fp8, Element::kF32Scale, problem.k};
    case GemmType::kForeignFp8:
      return {fp8 == Element::kE4m3 ? Element::kE4m3Fnuz : Element::kE4m3, Element::kF32Scale,
              problem.k};
    case GemmType::kBlockScaledFp8:
      return {fp8, Element::kF32Scale, 128, 128};
    case GemmType::kMxfp8:
      return {Element::kE4m3, Element::kE8m0Scale, 32};
    case GemmType::kMxfp4:
      break;
  }
  return {Element::kE2m1, Element::kE8m0Scale, 32};
}

GemmData::GemmData(const GemmProblem& problem, Arch arch)
    : problem(problem),
      format(FormatOf(problem, arch)),
      a("a", format.operand, problem.m, problem.k),
      b("b", format.operand, problem.n, problem.k) {
  if (format.scale_depth == 0) return;
  const int64_t groups = CeilDiv(problem.k, format.scale_depth);
  a_scale = RandomMatrix("a scale", format.scale, problem.m, groups);
  b_scale = RandomMatrix("b scale", format.scale, CeilDiv(problem.n, format.b_scale_rows), groups);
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
