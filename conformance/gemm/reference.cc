#include "conformance/gemm/reference.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdint>

#include "absl/status/status.h"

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

// Matrix units align products by exponent, and a subnormal has that of the smallest normal.
std::vector<double> Magnitudes(const HostTensor& tensor) {
  const double smallest = SmallestNormal(tensor.type());
  std::vector<double> values = tensor.Values();
  for (double& value : values) value = value == 0 ? 0 : std::max(std::abs(value), smallest);
  return values;
}

// The largest power of two that divides every value, or 0 unless all are normal or zero.
double Quantum(const HostTensor& tensor) {
  const double smallest = SmallestNormal(tensor.type());
  double quantum = 0x1p127;
  for (const double value : tensor.Values()) {
    if (value == 0) continue;
    if (!std::isfinite(value) || std::abs(value) < smallest) return 0;
    const double unit = UnitInLastPlace(tensor.type(), value);
    const int zeros = std::countr_zero(static_cast<uint32_t>(std::abs(value) / unit));
    quantum = std::min(quantum, unit * (1 << zeros));
  }
  return quantum;
}

// docs/conformance.md derives this.
double ErrorBound(double exact, double magnitude, int64_t k, DataType output) {
  const double growth = std::expm1(static_cast<double>(k) * std::log1p(0x1p-23));
  const double summing = growth * magnitude + static_cast<double>(k) * 0x1p-149;
  if (output == DataType::kF32) return summing;
  return summing + UnitInLastPlace(output, std::abs(exact) + summing) / 2;
}

}  // namespace

std::vector<double> ReferenceGemm(const HostTensor& a, const HostTensor& b) {
  return Multiply<double>(a.Values(), b.Values(), ResultShape(a, b));
}

absl::StatusOr<Expectation> ExpectGemm(const HostTensor& a, const HostTensor& b, DataType output,
                                       Tier tier) {
  if (IsFloat(a.type()) == (tier == Tier::kIdentical)) {
    return absl::InvalidArgumentError("integer GEMM, and only that, is in the identical tier");
  }
  const Shape shape = ResultShape(a, b);
  Expectation expected = {.name = "c", .tier = tier, .exact = ReferenceGemm(a, b)};
  expected.model = HostTensor(
      output, shape,
      tier == Tier::kBounded ? Multiply<float>(a.Values(), b.Values(), shape) : expected.exact);
  if (tier == Tier::kIdentical) return expected;

  const std::vector<double> magnitudes = Multiply<double>(Magnitudes(a), Magnitudes(b), shape);
  if (tier == Tier::kExact) {
    const double quantum = Quantum(a) * Quantum(b);
    const double limit = std::min(quantum * 0x1p24, 0x1p128);
    if (quantum < 0x1p-126 ||
        std::ranges::any_of(magnitudes, [&](double sum) { return sum >= limit; })) {
      return absl::InvalidArgumentError("these sums are not exact in f32, as the exact tier needs");
    }
    return expected;
  }
  expected.bound.resize(magnitudes.size());
  for (size_t i = 0; i < magnitudes.size(); ++i) {
    expected.bound[i] = ErrorBound(expected.exact[i], magnitudes[i], a.shape()[1], output);
  }
  return expected;
}

}  // namespace lockstep::conformance
