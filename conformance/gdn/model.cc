#include "conformance/gdn/model.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <numeric>
#include <span>
#include <utility>
#include <vector>

#include "common/data_type.h"
#include "conformance/support/tensor.h"

namespace lockstep::conformance {
namespace {

constexpr double kBf16Roundoff = 0x1p-8;
// For a chain of up to 256 operations in f32 that may truncate, relative to its terms.
constexpr double kF32Allowance = 256 * 0x1p-23;
constexpr double kUnderflow = 0x1p-100;
constexpr double kStrongestGate = -110;

using Row = std::array<double, kGdnChunk>;
using Square = std::array<Row, kGdnChunk>;

double Narrow(double x) { return RoundTo(DataType::kBf16, x); }

// A triangular factor, and how far each of a kernel's entries may be from the unrounded one.
struct Factor {
  Square values = {};
  Square errors = {};
};

// Value channels are independent. Errors are followed through each one's column of the state by
// their Euclidean length, which the recurrence stretches by a known factor at most.
class Modeller {
 public:
  Modeller(const GdnTokens& tokens, const std::vector<double>& key_lengths, DataType type)
      : in_(tokens),
        type_(type),
        key_lengths_(key_lengths),
        columns_(tokens.d_v, std::vector<double>(tokens.d_k)),
        state_errors_(tokens.d_v) {
    for (int64_t i = 0; i < std::ssize(in_.initial_state); ++i) {
      columns_[i % in_.d_v][i / in_.d_v] = in_.initial_state[i];
    }
    out_.o = {std::vector<double>(in_.v.size()), std::vector<double>(in_.v.size())};
  }

  GdnModel Run() && {
    for (first_ = 0; first_ < in_.length; first_ += kGdnChunk) {
      count_ = std::min(kGdnChunk, in_.length - first_);
      SumGates();
      FindFactors();
      for (int64_t v = 0; v < in_.d_v; ++v) Advance(v);
    }
    for (int64_t i = 0; i < in_.d_k * in_.d_v; ++i) {
      out_.final_state.values.push_back(columns_[i % in_.d_v][i / in_.d_v]);
      out_.final_state.bounds.push_back(state_errors_[i % in_.d_v] + kUnderflow);
    }
    return std::move(out_);
  }

 private:
  std::span<const double> K(int64_t i) const { return {&in_.k[(first_ + i) * in_.d_k], Width()}; }
  std::span<const double> Q(int64_t i) const { return {&in_.q[(first_ + i) * in_.d_k], Width()}; }
  size_t Width() const { return in_.d_k; }
  double Beta(int64_t i) const { return in_.beta[first_ + i]; }
  double KeyLength(int64_t i) const { return key_lengths_.empty() ? 1 : key_lengths_[first_ + i]; }
  static double Dot(std::span<const double> a, std::span<const double> b) {
    return std::inner_product(a.begin(), a.end(), b.begin(), 0.0);
  }
  static double Length(std::span<const double> a) { return std::sqrt(Dot(a, a)); }

  // To the bits of q and k, at any size.
  double NarrowOperand(double x) const {
    int exponent = 0;
    const double fraction = std::frexp(x, &exponent);
    return std::ldexp(RoundTo(type_, fraction), exponent);
  }

  void SumGates() {
    double sum = 0;
    double stretch = 1;
    for (int64_t i = 0; i < count_; ++i) {
      const double gate = std::max(in_.log_decay[first_ + i], kStrongestGate);
      gates_[i] = sum += gate;
      key_norms_[i] = Length(K(i));
      query_norms_[i] = std::abs(in_.scale) * Length(Q(i));
      stretches_[i] = stretch *=
          std::exp(gate) * std::max(1.0, std::abs(1 - Beta(i) * Dot(K(i), K(i))));
    }
    // The sums of gates are rounded a few times, and their errors pass into the exponentials.
    f32_error_ = kF32Allowance + 8 * 0x1p-23 * std::abs(sum);
  }

  void FindFactors() {
    Square overlaps = {};
    Row row_sums = {};
    double heaviest = 0;
    for (int64_t i = 0; i < count_; ++i) {
      Row t = {};
      Row p = {};
      for (int64_t j = 0; j <= i; ++j) {
        const double dot = Dot(K(i), K(j));
        const double decay = std::exp(gates_[i] - gates_[j]);
        overlaps[i][j] = Beta(j) * decay * dot;
        p[j] = in_.scale * Beta(j) * decay * Dot(Q(i), K(j));
        row_sums[i] += std::abs(dot);
        if (j < i) row_sums[j] += std::abs(dot);
      }
      t[i] = 1;
      heaviest = std::max(heaviest, std::abs(Beta(i)) * key_norms_[i]);
      Solve(i, overlaps, t, 1, t_);
      Solve(i, overlaps, p, query_norms_[i] * heaviest, p_);
    }
    keys_stretch_ = std::sqrt(std::ranges::max(row_sums));  // By Gershgorin's theorem.
  }

  // Row i of B (I + A)^-1, from that of B, whose entries are at most `size` before their decay.
  void Solve(int64_t i, const Square& overlaps, Row row, double size, Factor& factor) const {
    for (int64_t j = i; j >= 0; --j) {
      for (int64_t left = 0; left < j; ++left) row[left] -= row[j] * overlaps[j][left];
      factor.values[i][j] = Narrow(row[j]);
      factor.errors[i][j] = (kBf16Roundoff + f32_error_) * std::abs(row[j]) +
                            f32_error_ * size * std::exp(gates_[i] - gates_[j]);
    }
  }

  // Row i of the factor times the residuals, and a bound on its error.
  static std::pair<double, double> Apply(const Factor& factor, int64_t i, const Row& residuals,
                                         const Row& errors) {
    std::pair<double, double> sum;
    for (int64_t j = 0; j <= i; ++j) {
      sum.first += factor.values[i][j] * residuals[j];
      sum.second += std::abs(factor.values[i][j]) * errors[j] +
                    factor.errors[i][j] * (std::abs(residuals[j]) + errors[j]);
    }
    return sum;
  }

  void Advance(int64_t v) {
    std::vector<double>& column = columns_[v];
    std::vector<double> narrowed(column.size());
    std::ranges::transform(column, narrowed.begin(), [&](double x) { return NarrowOperand(x); });
    const double length = Length(column) + state_errors_[v];
    const double narrowing = kBf16Roundoff * length;
    const double decay = std::exp(gates_[count_ - 1]);
    for (double& x : column) x *= decay;

    Row residuals = {};
    Row errors = {};
    double update_squares = 0;
    for (int64_t i = 0; i < count_; ++i) {
      const int64_t at = (first_ + i) * in_.d_v + v;
      const double so_far = std::exp(gates_[i]);
      const double reach = so_far * key_norms_[i];
      const double residual = in_.v[at] - so_far * Dot(K(i), narrowed);
      residuals[i] = Narrow(residual);
      errors[i] = kBf16Roundoff * (std::abs(residuals[i]) + reach * state_errors_[v]) +
                  f32_error_ * reach * length;

      const auto [within, within_error] = Apply(p_, i, residuals, errors);
      const double o = in_.scale * so_far * Dot(Q(i), narrowed) + within;
      const double o_error =
          within_error +
          query_norms_[i] * stretches_[i] * (state_errors_[v] + narrowing + f32_error_ * length);
      out_.o.values[at] = o;
      out_.o.bounds[at] = o_error + kBf16Roundoff * (std::abs(o) + o_error) + kUnderflow +
                          UnitInLastPlace(type_, 0) / 2;

      auto [update, update_error] = Apply(t_, i, residuals, errors);
      update += residual - residuals[i];  // A token's own is not rounded.
      const double weight = Beta(i) * std::exp(gates_[count_ - 1] - gates_[i]);
      // A kernel divides the update by the key's length, and not the key.
      const double rounded = NarrowOperand(weight * update / KeyLength(i)) * KeyLength(i);
      for (int64_t c = 0; c < in_.d_k; ++c) column[c] += rounded * K(i)[c];
      const double error =
          update_error + (kBf16Roundoff + f32_error_) * (std::abs(update) + update_error);
      update_squares += weight * weight * error * error;
    }
    // The narrowed state takes the place of the true one everywhere but in the decay.
    const double stretch = stretches_[count_ - 1];
    state_errors_[v] = stretch * state_errors_[v] + (stretch + decay) * narrowing +
                       f32_error_ * decay * length + keys_stretch_ * std::sqrt(update_squares);
  }

  const GdnTokens& in_;
  DataType type_;
  const std::vector<double>& key_lengths_;
  std::vector<std::vector<double>> columns_;
  std::vector<double> state_errors_;
  GdnModel out_;

  // Of the current chunk.
  int64_t first_ = 0;
  int64_t count_ = 0;
  Row gates_ = {};
  Row stretches_ = {};  // The most that the recurrence, up to that token, lengthens a column.
  Row key_norms_ = {};
  Row query_norms_ = {};
  double keys_stretch_ = 0;
  double f32_error_ = 0;
  Factor t_;
  Factor p_;
};

}  // namespace

GdnModel ModelGdn(const GdnTokens& tokens, const std::vector<double>& key_lengths, DataType type) {
  return Modeller(tokens, key_lengths, type).Run();
}

}  // namespace lockstep::conformance
