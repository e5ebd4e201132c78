#include "conformance/gemm/reference.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdint>
#include <functional>
#include <span>
#include <utility>

#include "absl/status/status.h"
#include "common/runtime/status_macros.h"
#include "conformance/gemm/reproducible.h"
#include "conformance/support/reproducible.h"

namespace lockstep::conformance {
namespace {

constexpr int64_t kBlock = 128;

// Adds the product of [k, m] and [k, n] in order of k, rounding to `Sum` after every step. A
// product of two inputs is exact.
template <typename Sum>
[[gnu::always_inline]] inline void AddInOrder(const std::vector<double>& a,
                                              const std::vector<double>& b, int64_t m, int64_t n,
                                              std::vector<double>& c) {
  if (c.empty()) return;
  const int64_t k = std::ssize(a) / m;
  for (int64_t row = 0; row < m; ++row) {
    double* __restrict const sums = &c[row * n];
    for (int64_t step = 0; step < k; ++step) {
      const double left = a[step * m + row];
      const double* const right = &b[step * n];
      for (int64_t j = 0; j < n; ++j) sums[j] = static_cast<Sum>(sums[j] + left * right[j]);
    }
  }
}

LOCKSTEP_WIDE_VECTORS void AddInF64(const std::vector<double>& a, const std::vector<double>& b,
                                    int64_t m, int64_t n, std::vector<double>& c) {
  AddInOrder<double>(a, b, m, n, c);
}

void AddSquares(const std::vector<double>& values, std::vector<double>& squares) {
  for (size_t first = 0; first < values.size(); first += squares.size()) {
    for (size_t i = 0; i < squares.size(); ++i) squares[i] += values[first + i] * values[first + i];
  }
}

double SmallestNormal(DataType type) { return UnitInLastPlace(type, 0) / UnitInLastPlace(type, 1); }

// A or B with its scales.
struct Operand {
  static Operand A(const GemmInputs& inputs) { return {inputs.a, inputs.a_scale, false}; }
  static Operand B(const GemmInputs& inputs) { return {inputs.b, inputs.b_scale, true}; }

  const HostTensor& tensor;
  const HostScales& scales;
  bool is_b;

  int64_t Rows() const { return tensor.shape()[0]; }
  int64_t Depth() const { return tensor.shape()[1]; }

  // The scale that changes along k, or 1.
  double BlockScale(int64_t row, int64_t k) const {
    const int64_t blocks = scales.values.shape().back();
    if (scales.kind == Scaling::kBlock128) {
      return scales.values.Get((is_b ? row / kBlock : row) * blocks + k / kBlock);
    }
    if (scales.kind != Scaling::kMx) return 1;
    const auto code = static_cast<int>(scales.values.Bits(row * blocks + k / 32));
    return code == 255 ? std::nan("") : std::ldexp(1, code - 127);
  }
  double FinalScale(int64_t row) const {
    if (scales.kind == Scaling::kPerTensor) return scales.values.Get(0);
    return scales.kind == Scaling::kPerRow ? scales.values.Get(row) : 1;
  }

  // [depth, rows]: each element as `of` gives it from its value and block scale.
  template <typename Function>
  std::vector<double> Map(Function of, Range rows, Range depth) const {
    std::vector<double> mapped(depth.count * rows.count);
    std::vector<double> line(depth.count);
    for (int64_t r = 0; r < rows.count; ++r) {
      tensor.Get((rows.first + r) * Depth() + depth.first, line);
      double scale = 1;
      for (int64_t d = 0; d < depth.count; ++d) {
        if (d == 0 || (depth.first + d) % 32 == 0)
          scale = BlockScale(rows.first + r, depth.first + d);
        mapped[d * rows.count + r] = of(line[d], scale);
      }
    }
    return mapped;
  }
  template <typename Function>
  std::vector<double> Map(Function of) const {
    return Map(of, {0, Rows()}, {0, Depth()});
  }
  std::vector<double> Values() const { return Map(std::multiplies()); }

  // Matrix units align products by exponent, and a subnormal has that of the smallest normal.
  std::vector<double> Magnitudes() const {
    return Map([smallest = SmallestNormal(tensor.type())](double value, double scale) {
      return value == 0 ? 0 : std::max(std::abs(value), smallest) * std::abs(scale);
    });
  }

  // The largest power of two that divides every value, or 0 unless all are normal or zero.
  double Quantum() const {
    const auto quanta = Map([smallest = SmallestNormal(tensor.type())](double value, double scale) {
      if (value * scale == 0) return 0x1p127;
      if (!std::isfinite(value * scale) || std::abs(value) < smallest) return 0.0;
      int exponent = 0;
      const auto digits =
          static_cast<uint64_t>(std::abs(std::frexp(value * scale, &exponent)) * 0x1p53);
      return std::ldexp(1, exponent - 53 + std::countr_zero(digits));
    });
    return quanta.empty() ? 0x1p127 : std::ranges::min(quanta);
  }
};

// Each block is summed from zero, then joins the total in one rounding.
std::vector<double> ModelBlockSums(const Operand& a, const Operand& b) {
  const int64_t k = a.Depth();
  const int64_t n = b.Rows();
  const std::vector<double> left = a.tensor.Values();
  const std::vector<double> right = b.tensor.Values();
  std::vector<double> totals(a.Rows() * n);
  for (int64_t i = 0; i < std::ssize(totals); ++i) {
    for (int64_t first = 0; first < k; first += kBlock) {
      float sum = 0;
      for (int64_t d = first; d < std::min(k, first + kBlock); ++d) {
        sum += static_cast<float>(left[i / n * k + d] * right[i % n * k + d]);
      }
      const auto scale =
          static_cast<float>(a.BlockScale(i / n, first) * b.BlockScale(i % n, first));
      totals[i] = std::fma(sum, scale, static_cast<float>(totals[i]));
    }
  }
  return totals;
}

LOCKSTEP_WITH_FMA void AddProducts(float left, const float* right, std::span<float> sums) {
  for (size_t j = 0; j < sums.size(); ++j) sums[j] = std::fma(left, right[j], sums[j]);
}

// The careful path: each value is rounded to f32 with its block's scale, and each sum is one chain
// of FMAs.
std::vector<double> SumsInOneChain(const Operand& a, const Operand& b) {
  const std::vector<double> left = a.Values();
  const std::vector<double> scaled = b.Values();
  const std::vector<float> right(scaled.begin(), scaled.end());
  const int64_t m = a.Rows();
  const int64_t n = b.Rows();
  std::vector<float> sums(m * n);
  for (int64_t i = 0; i < std::ssize(left); ++i) {
    AddProducts(static_cast<float>(left[i]), right.data() + i / m * n,
                std::span(sums).subspan(i % m * n, n));
  }
  return {sums.begin(), sums.end()};
}

ScaledRows ScaledRowsOf(const Operand& operand) {
  ScaledRows rows = {.count = operand.Rows(),
                     .depth = operand.Depth(),
                     .values = operand.tensor.Values(),
                     .scales_whole_blocks = operand.scales.kind == Scaling::kBlock128};
  for (int64_t row = 0; row < rows.count; ++row) {
    for (int64_t k = 0; k < rows.depth; k += ScaledRows::kScaleDepth)
      rows.scales.push_back(operand.BlockScale(row, k));
  }
  return rows;
}

absl::Status CheckSumsAreExact(const Operand& a, const Operand& b,
                               const std::vector<double>& magnitudes) {
  const double quantum = a.Quantum() * b.Quantum();
  const double limit = std::min(quantum * 0x1p24, 0x1p128);
  if (quantum < 0x1p-126 ||
      std::ranges::any_of(magnitudes, [&](double sum) { return sum >= limit; })) {
    return absl::InvalidArgumentError("these sums are not exact in f32, as the exact tier needs");
  }
  return absl::OkStatus();
}

double ModelEpilogue(const Epilogue& e, double sum) {
  return std::fma(static_cast<float>(sum) * static_cast<float>(e.row_scale),
                  static_cast<float>(e.column_scale), static_cast<float>(e.bias));
}

double EpilogueBound(const Epilogue& e, double sum, double sum_bound) {
  if (e.row_scale == 1 && e.column_scale == 1 && e.bias == 0) return sum_bound;
  const double scale = std::abs(e.row_scale * e.column_scale);
  return scale * sum_bound + 0x1p-23 * (scale * (std::abs(sum) + sum_bound) + std::abs(e.bias)) +
         0x1p-149 * (1 + std::abs(e.column_scale));
}

double SummingBound(double magnitude, int64_t roundings) {
  const auto count = static_cast<double>(roundings);
  return std::expm1(count * std::log1p(0x1p-23)) * magnitude + count * 0x1p-149;
}

double WithOutputRounding(double bound, double exact, DataType output) {
  if (output == DataType::kF32) return bound;
  return bound + UnitInLastPlace(output, std::abs(exact) + bound) / 2;
}

}  // namespace

GemmSums SumProducts(const GemmInputs& inputs, Range rows, Range columns, Range depth) {
  GemmSums sums = {std::vector<double>(rows.count * columns.count), std::vector<double>(rows.count),
                   std::vector<double>(columns.count)};
  // A panel at a time, which stays in the cache.
  for (int64_t done = 0; done < depth.count; done += kBlock) {
    const Range panel = {depth.first + done, std::min(kBlock, depth.count - done)};
    const std::vector<double> a = Operand::A(inputs).Map(std::multiplies(), rows, panel);
    const std::vector<double> b = Operand::B(inputs).Map(std::multiplies(), columns, panel);
    AddInF64(a, b, rows.count, columns.count, sums.values);
    AddSquares(a, sums.a_squares);
    AddSquares(b, sums.b_squares);
  }
  return sums;
}

Epilogue Epilogue::Of(const GemmInputs& inputs, int64_t row, int64_t column) {
  return {Operand::A(inputs).FinalScale(row), Operand::B(inputs).FinalScale(column),
          inputs.bias ? inputs.bias->Get(column) : -0.0};
}

int64_t CountExactSums(const GemmInputs& inputs) {
  return ReproducibleSums(ScaledRowsOf(Operand::A(inputs)), ScaledRowsOf(Operand::B(inputs)))
      .exact_sums;
}

absl::StatusOr<Expectation> ExpectGemm(const GemmInputs& inputs, DataType output, Tier tier) {
  const bool is_float = IsFloat(inputs.a.type());
  if (!is_float && tier != Tier::kIdentical) {
    return absl::InvalidArgumentError("integer GEMM is in the identical tier");
  }
  const Operand a = Operand::A(inputs);
  const Operand b = Operand::B(inputs);
  const int64_t m = a.Rows();
  const int64_t n = b.Rows();
  const bool has_blocks = b.scales.kind == Scaling::kBlock128;
  const std::vector<double> sums = SumProducts(inputs, {0, m}, {0, n}, {0, a.Depth()}).values;
  std::vector<double> magnitudes(m * n);
  if (is_float) AddInF64(a.Magnitudes(), b.Magnitudes(), m, n, magnitudes);
  if (tier == Tier::kExact) LOCKSTEP_RETURN_IF_ERROR(CheckSumsAreExact(a, b, magnitudes));
  std::vector<double> model(m * n);
  if (tier != Tier::kBounded) {
    model = tier == Tier::kIdentical && is_float
                ? ReproducibleSums(ScaledRowsOf(a), ScaledRowsOf(b)).values
                : sums;
  } else if (has_blocks) {
    model = ModelBlockSums(a, b);
    if (!std::ranges::all_of(model, [](double sum) { return std::isfinite(sum); })) {
      const std::vector<double> careful = SumsInOneChain(a, b);
      for (int64_t i = 0; i < m * n; ++i)
        model[i] = std::isfinite(model[i]) ? model[i] : careful[i];
    }
  } else {
    AddInOrder<float>(a.Values(), b.Values(), m, n, model);
  }

  Expectation expected = {.name = "c", .tier = tier};
  const int64_t roundings = a.Depth() + (has_blocks ? 2 : 0);
  for (int64_t i = 0; i < m * n; ++i) {
    const Epilogue epilogue = Epilogue::Of(inputs, i / n, i % n);
    expected.exact.push_back(epilogue.Exact(sums[i]));
    if (!is_float) model[i] = RoundTo(DataType::kI32, model[i]);
    if (IsFloat(output)) model[i] = ModelEpilogue(epilogue, model[i]);
    if (!is_float || tier == Tier::kExact) continue;
    expected.bound.push_back(
        WithOutputRounding(EpilogueBound(epilogue, sums[i], SummingBound(magnitudes[i], roundings)),
                           expected.exact[i], output));
  }
  expected.model = OutputOf(output, {m, n}, std::move(model));
  return expected;
}

}  // namespace lockstep::conformance
