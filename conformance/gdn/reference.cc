#include "conformance/gdn/reference.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>
#include <utility>

namespace lockstep::conformance {
namespace {

constexpr double kF32Step = std::numeric_limits<float>::epsilon();
constexpr double kF32Smallest = std::numeric_limits<float>::min();

std::vector<double> StateOrZeros(std::vector<double> state, int64_t d_k, int64_t d_v) {
  state.resize(d_k * d_v);
  return state;
}

// To bf16's eight bits.
double Truncated(double x) {
  int exponent = 0;
  const double fraction = std::frexp(x, &exponent);
  return std::ldexp(std::trunc(256 * fraction), exponent - 8);
}

// A value, and how far a kernel's may be from it.
struct Bounded {
  double value = 0;
  double bound = 0;

  double Largest() const { return std::abs(value) + bound; }
};

// A kernel changes the gates' base, adds them and exponentiates, all in f32, which may underflow.
Bounded Decayed(const Bounded& x, double first_gate, double second_gate) {
  const double factor = std::exp(first_gate + second_gate);
  const double error = kF32Step * (4 + 2 * (std::abs(first_gate) + std::abs(second_gate)));
  return {x.value * factor,
          x.bound * factor + x.Largest() * (factor * error + kF32Smallest) + kF32Smallest};
}

class Sum {
 public:
  explicit Sum(const Bounded& start) : total_(start), magnitude_(start.Largest()) {}

  void Add(const Bounded& x, double exact_factor) {
    total_.value += x.value * exact_factor;
    total_.bound += x.bound * std::abs(exact_factor);
    magnitude_ += x.Largest() * std::abs(exact_factor);
    ++terms_;
  }
  Bounded Total() const { return {total_.value, total_.bound + terms_ * kF32Step * magnitude_}; }

 private:
  Bounded total_;
  double magnitude_;
  int terms_ = 1;
};

void Append(const Bounded& x, BoundedValues& to) {
  to.values.push_back(x.value);
  to.bounds.push_back(x.bound);
}

class Scanner {
 public:
  Scanner(const GdnScanInput& input, const GdnScanOptions& options)
      : in_(input), options_(options) {
    for (const double x : StateOrZeros(in_.initial_state, in_.d_k, in_.d_v)) state_.push_back({x});
  }

  GdnScan Run() && {
    for (int64_t first = 0; first < in_.length; first += kGdnChunk) {
      const int64_t last = std::min(first + kGdnChunk, in_.length) - 1;
      Update(first, last, GatedValues(first, last, Snapshot()));
    }
    for (const Bounded& x : state_) Append(x, scan_.final_state);
    return std::move(scan_);
  }

 private:
  Bounded Narrowed(const Bounded& x) const {
    return {options_.narrow ? options_.narrow(x.value) : x.value,
            x.bound + options_.roundoff * x.Largest()};
  }
  Bounded AsUpdate(const Bounded& x) const {
    if (!options_.splits_updates) return Narrowed(x);
    const double high = Truncated(x.value);
    return {options_.narrow ? high + Truncated(x.value - high) : x.value,
            x.bound + 0x1p-14 * x.Largest() + kF32Smallest};
  }
  double Gate(int64_t token) const { return in_.g.empty() ? 0 : in_.g[token]; }

  std::span<const double> Snapshot() {
    const size_t start = scan_.h.values.size();
    for (const Bounded& x : state_) Append(Narrowed(x), scan_.h);
    const std::span<const double> own = scan_.h.values;
    return (options_.snapshots.empty() ? own : options_.snapshots).subspan(start, state_.size());
  }

  std::vector<Bounded> GatedValues(int64_t first, int64_t last, std::span<const double> snapshot) {
    std::vector<Bounded> gated;
    for (int64_t t = first; t <= last; ++t) {
      for (int64_t v = 0; v < in_.d_v; ++v) {
        Sum sum({in_.u[t * in_.d_v + v]});
        for (int64_t c = 0; c < in_.d_k; ++c) {
          sum.Add({snapshot[c * in_.d_v + v]}, -in_.w[t * in_.d_k + c]);
        }
        Append(Narrowed(sum.Total()), scan_.v_new);
        gated.push_back(AsUpdate(Decayed(sum.Total(), Gate(last), -Gate(t))));
      }
    }
    return gated;
  }

  void Update(int64_t first, int64_t last, const std::vector<Bounded>& gated) {
    for (int64_t c = 0; c < in_.d_k; ++c) {
      const double channel_gate = in_.gk.empty() ? 0 : in_.gk[last * in_.d_k + c];
      for (int64_t v = 0; v < in_.d_v; ++v) {
        Bounded& element = state_[c * in_.d_v + v];
        Sum sum(Decayed(element, Gate(last), channel_gate));
        for (int64_t t = first; t <= last; ++t) {
          sum.Add(gated[(t - first) * in_.d_v + v], in_.k[t * in_.d_k + c]);
        }
        element = sum.Total();
      }
    }
  }

  const GdnScanInput& in_;
  const GdnScanOptions& options_;
  std::vector<Bounded> state_;
  GdnScan scan_;
};

}  // namespace

GdnTokens WithUnitKeys(GdnTokens tokens) {
  for (std::vector<double>* vectors : {&tokens.q, &tokens.k}) {
    for (int64_t t = 0; t < tokens.length; ++t) {
      const std::span<double> x(&(*vectors)[t * tokens.d_k], tokens.d_k);
      const double length = std::sqrt(std::inner_product(x.begin(), x.end(), x.begin(), 1e-6));
      for (double& each : x) each /= length;
    }
  }
  return tokens;
}

GdnOutput RecurGdn(const GdnTokens& tokens) {
  GdnOutput out = {.final_state = StateOrZeros(tokens.initial_state, tokens.d_k, tokens.d_v)};
  for (int64_t t = 0; t < tokens.length; ++t) {
    const double decay = std::exp(tokens.log_decay[t]);
    const double* k = &tokens.k[t * tokens.d_k];
    for (int64_t v = 0; v < tokens.d_v; ++v) {
      const auto state = [&](int64_t c) -> double& { return out.final_state[c * tokens.d_v + v]; };
      double recalled = 0;
      for (int64_t c = 0; c < tokens.d_k; ++c) recalled += decay * state(c) * k[c];
      const double delta = tokens.beta[t] * (tokens.v[t * tokens.d_v + v] - recalled);
      double o = 0;
      for (int64_t c = 0; c < tokens.d_k; ++c) {
        state(c) = decay * state(c) + delta * k[c];
        o += state(c) * tokens.q[t * tokens.d_k + c];
      }
      out.o.push_back(tokens.scale * o);
    }
  }
  return out;
}

GdnScanInput PrepareGdnScan(const GdnTokens& tokens) {
  GdnScanInput out = {tokens.length, tokens.d_k, tokens.d_v,      tokens.k,
                      tokens.k,      tokens.v,   tokens.log_decay};
  out.initial_state = tokens.initial_state;
  for (int64_t i = 0; i < tokens.length; ++i) {
    const int64_t first = i - i % kGdnChunk;
    if (i > first) out.g[i] += out.g[i - 1];
    const std::span<double> w(&out.w[i * tokens.d_k], tokens.d_k);
    const std::span<double> u(&out.u[i * tokens.d_v], tokens.d_v);
    for (double& x : w) x *= tokens.beta[i] * std::exp(out.g[i]);
    for (double& x : u) x *= tokens.beta[i];
    // Forward substitution with the strictly lower triangle.
    const double* k = &tokens.k[i * tokens.d_k];
    for (int64_t j = first; j < i; ++j) {
      const double overlap = std::inner_product(k, k + tokens.d_k, &tokens.k[j * tokens.d_k], 0.0);
      const double a = tokens.beta[i] * std::exp(out.g[i] - out.g[j]) * overlap;
      for (int64_t c = 0; c < tokens.d_k; ++c) w[c] -= a * out.w[j * tokens.d_k + c];
      for (int64_t v = 0; v < tokens.d_v; ++v) u[v] -= a * out.u[j * tokens.d_v + v];
    }
  }
  return out;
}

GdnScan ScanGdn(const GdnScanInput& input, const GdnScanOptions& options) {
  return Scanner(input, options).Run();
}

}  // namespace lockstep::conformance
