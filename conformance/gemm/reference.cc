#include "conformance/gemm/reference.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdint>
#include <functional>
#include <span>
#include <utility>

#include "absl/status/status.h"
#include "common/status_macros.h"
#include "conformance/reproducible.h"

namespace lockstep::conformance {
namespace {

// Sums in order of k, rounding to `Sum` after every product. A product of two inputs is exact.
template <typename Sum>
std::vector<double> Multiply(const std::vector<double>& a, const std::vector<double>& b,
                             const Shape& result) {
  const int64_t m = result[0];
  const int64_t n = result[1];
  std::vector<double> c(m * n);
  if (c.empty()) return c;
  const int64_t k = std::ssize(a) / m;
  for (int64_t row = 0; row < m; ++row) {
    double* const sums = &c[row * n];
    for (int64_t step = 0; step < k; ++step) {
      const double left = a[row * k + step];
      const double* const right = &b[step * n];
      for (int64_t j = 0; j < n; ++j) sums[j] = static_cast<Sum>(sums[j] + left * right[j]);
    }
  }
  return c;
}

Shape ResultShape(const HostTensor& a, const HostTensor& b) { return {a.shape()[0], b.shape()[1]}; }

double SmallestNormal(DataType type) { return UnitInLastPlace(type, 0) / UnitInLastPlace(type, 1); }

constexpr int64_t kBlock = 128;

// An operand with the scales that change along k, which are 1 if it has none.
struct Operand {
  const HostTensor& tensor;
  const HostScales& scales;
  bool is_b;

  // For a row of A or a column of B.
  double BlockScale(int64_t index, int64_t k) const {
    const int64_t blocks = scales.values.shape().back();
    if (scales.kind == Scaling::kBlock128) {
      return scales.values.Get((is_b ? index / kBlock : index) * blocks + k / kBlock);
    }
    if (scales.kind != Scaling::kMx) return 1;
    const auto code = static_cast<int>(scales.values.Bits(index * blocks + k / 32));
    return code == 255 ? std::nan("") : std::ldexp(1, code - 127);
  }
  double FinalScale(int64_t index) const {
    if (scales.kind == Scaling::kPerTensor) return scales.values.Get(0);
    return scales.kind == Scaling::kPerRow ? scales.values.Get(index) : 1;
  }

  // Each element as `of` gives it from its value and block scale.
  template <typename Function>
  std::vector<double> Map(Function of) const {
    std::vector<double> values = tensor.Values();
    const int64_t columns = tensor.shape()[1];
    for (int64_t i = 0; i < std::ssize(values); ++i) {
      values[i] = of(values[i], is_b ? BlockScale(i % columns, i / columns)
                                     : BlockScale(i / columns, i % columns));
    }
    return values;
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
  const int64_t k = a.tensor.shape()[1];
  const int64_t n = b.tensor.shape()[1];
  const std::vector<double> left = a.tensor.Values();
  const std::vector<double> right = b.tensor.Transposed().Values();
  std::vector<double> totals(a.tensor.shape()[0] * n);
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

// Each value is rounded to f32 with its block's scale, and each sum is one chain of FMAs.
std::vector<double> ReproducibleSums(const Operand& a, const Operand& b) {
  const std::vector<double> left = a.Values();
  const std::vector<double> scaled = b.Values();
  const std::vector<float> right(scaled.begin(), scaled.end());
  const int64_t k = a.tensor.shape()[1];
  const int64_t n = b.tensor.shape()[1];
  std::vector<float> sums(a.tensor.shape()[0] * n);
  for (int64_t i = 0; i < std::ssize(left); ++i) {
    AddProducts(static_cast<float>(left[i]), right.data() + i % k * n,
                std::span(sums).subspan(i / k * n, n));
  }
  return {sums.begin(), sums.end()};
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

// The scales and the bias of one element. docs/conformance.md derives the bounds.
struct Affine {
  double row_scale;
  double column_scale;
  double bias;

  double Exact(double sum) const { return sum * row_scale * column_scale + bias; }
  double Model(double sum) const {
    return std::fma(static_cast<float>(sum) * static_cast<float>(row_scale),
                    static_cast<float>(column_scale), static_cast<float>(bias));
  }
  double Bound(double sum, double sum_bound) const {
    if (row_scale == 1 && column_scale == 1 && bias == 0) return sum_bound;
    const double scale = std::abs(row_scale * column_scale);
    return scale * sum_bound + 0x1p-23 * (scale * (std::abs(sum) + sum_bound) + std::abs(bias)) +
           0x1p-149 * (1 + std::abs(column_scale));
  }
};

double SummingBound(double magnitude, int64_t roundings) {
  const auto count = static_cast<double>(roundings);
  return std::expm1(count * std::log1p(0x1p-23)) * magnitude + count * 0x1p-149;
}

double WithOutputRounding(double bound, double exact, DataType output) {
  if (output == DataType::kF32) return bound;
  return bound + UnitInLastPlace(output, std::abs(exact) + bound) / 2;
}

}  // namespace

std::vector<double> ReferenceGemm(const HostTensor& a, const HostTensor& b) {
  return Multiply<double>(a.Values(), b.Values(), ResultShape(a, b));
}

absl::StatusOr<Expectation> ExpectGemm(const HostTensor& a, const HostTensor& b, DataType output,
                                       Tier tier, const GemmFactors& factors) {
  const bool is_float = IsFloat(a.type());
  if (!is_float && tier != Tier::kIdentical) {
    return absl::InvalidArgumentError("integer GEMM is in the identical tier");
  }
  const Shape shape = ResultShape(a, b);
  const Operand left = {a, factors.a, false};
  const Operand right = {b, factors.b, true};
  const bool has_blocks = factors.a.kind == Scaling::kBlock128;
  const std::vector<double> sums = Multiply<double>(left.Values(), right.Values(), shape);
  std::vector<double> model = sums;
  std::vector<double> magnitudes;
  if (is_float) magnitudes = Multiply<double>(left.Magnitudes(), right.Magnitudes(), shape);
  if (tier == Tier::kExact) LOCKSTEP_RETURN_IF_ERROR(CheckSumsAreExact(left, right, magnitudes));
  if (tier == Tier::kIdentical && is_float) model = ReproducibleSums(left, right);
  if (tier == Tier::kBounded) {
    model = has_blocks ? ModelBlockSums(left, right)
                       : Multiply<float>(left.Values(), right.Values(), shape);
  }

  Expectation expected = {.name = "c", .tier = tier};
  const int64_t roundings = a.shape()[1] + (has_blocks ? 2 : 0);
  for (int64_t i = 0; i < std::ssize(sums); ++i) {
    const int64_t column = i % shape[1];
    const Affine affine = {left.FinalScale(i / shape[1]), right.FinalScale(column),
                           factors.bias ? factors.bias->Get(column) : -0.0};
    expected.exact.push_back(affine.Exact(sums[i]));
    if (!is_float) model[i] = RoundTo(DataType::kI32, model[i]);
    if (IsFloat(output)) model[i] = affine.Model(model[i]);
    if (!is_float || tier == Tier::kExact) continue;
    expected.bound.push_back(WithOutputRounding(
        affine.Bound(sums[i], SummingBound(magnitudes[i], roundings)), expected.exact[i], output));
  }
  expected.model = OutputOf(output, shape, std::move(model));
  return expected;
}

}  // namespace lockstep::conformance
