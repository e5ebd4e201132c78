#include "conformance/gdn/reproducible.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <functional>
#include <numbers>
#include <span>

#include "common/device/reproducible/functions.h"
#include "common/ops/gdn/gates.h"
#include "conformance/support/reproducible.h"

namespace lockstep::conformance {
namespace {

using reproducible::Exp2;
using Floats = std::vector<float>;
using Channels = std::span<const float>;

constexpr float kLog2E = std::numbers::log2e_v<float>;

// Sixteen pairs of chains take four adjacent channels in turn: one the even, and one the odd ones.
LOCKSTEP_WITH_FMA float Dot(Channels a, Channels b) {
  std::array<TreeLeaves, 2> chains = {};
  for (size_t c = 0; c < a.size(); ++c) {
    float& chain = chains[c % 2][c / 4 % chains[0].size()];
    chain = std::fma(a[c], b[c], chain);
  }
  std::ranges::transform(chains[0], chains[1], chains[0].begin(), std::plus());
  return SumAsTree(chains[0]);
}

LOCKSTEP_WITH_FMA void AddUpdate(float update, Channels k, Floats& column) {
  for (size_t c = 0; c < k.size(); ++c) column[c] = std::fma(update, k[c], column[c]);
}

// A tensor's vectors for each token. An absent tensor has zeros.
class TokenRows {
 public:
  TokenRows(const GdnInputs& in, const HostTensor& tensor, int64_t sequence, int64_t head,
            int64_t width)
      : width_(width), values_(in.problem.lengths[sequence] * width) {
    std::ranges::copy(in.Rows(tensor, sequence, head), values_.begin());
  }

  Channels operator[](int64_t token) const {
    return Channels(values_).subspan(token * width_, width_);
  }

  void Normalise() {
    for (int64_t token = 0; token * width_ < std::ssize(values_); ++token) {
      const auto scale_by = [&](float factor) {
        for (int64_t c = 0; c < width_; ++c) values_[token * width_ + c] *= factor;
      };
      float square = Dot((*this)[token], (*this)[token]) + 1e-6F;
      if (std::isinf(square)) {
        scale_by(0x1p-70F);
        square = Dot((*this)[token], (*this)[token]);
      }
      scale_by(gdn::InverseRoot(square));
    }
  }

 private:
  int64_t width_;
  Floats values_;
};

// The state, as a column of key channels for each value channel.
using Columns = std::vector<Floats>;

void Append(const Columns& columns, std::vector<double>& to) {
  for (size_t c = 0; c < columns[0].size(); ++c) {
    for (const Floats& column : columns) to.push_back(column[c]);
  }
}

float LogDecay(const GdnInputs& in, int64_t head, float a) {
  const GdnGateTypes& gates = in.problem.gates;
  if (!gates.a_log) return a;
  if (gates.dt_bias) a += static_cast<float>(in.dt_bias.Get(head));
  const auto beta = static_cast<float>(gates.softplus_beta);
  return gdn::LogDecay(a, static_cast<float>(in.a_log.Get(head)), beta, 1 / beta,
                       static_cast<float>(gates.softplus_threshold));
}

float Beta(const GdnGateTypes& gates, float b) {
  if (!gates.b || gates.b_activation == GdnBetaActivation::kNone) return b;
  return gdn::Sigmoid(b) * (gates.b_activation == GdnBetaActivation::kTwiceSigmoid ? 2.0F : 1.0F);
}

void Whole(const GdnInputs& in, int64_t sequence, int64_t head, Columns& state,
           ReproducibleGdn& out) {
  const GdnProblem& p = in.problem;
  TokenRows q(in, in.q, sequence, head, p.d_k);
  TokenRows k(in, in.k, sequence, head, p.d_k);
  const TokenRows v(in, in.v, sequence, head, p.d_v);
  const TokenRows a(in, p.gates.a ? in.a : in.log_decay, sequence, head, 1);
  const TokenRows b(in, p.gates.b ? in.b : in.beta, sequence, head, 1);
  if (p.l2norm_qk) {
    q.Normalise();
    k.Normalise();
  }
  const auto scale = static_cast<float>(p.Scale());
  for (int64_t t = 0; t < p.lengths[sequence]; ++t) {
    const float decay = Exp2(LogDecay(in, head, a[t][0]) * kLog2E);
    const float beta = Beta(p.gates, b[t][0]);
    for (int64_t value = 0; value < p.d_v; ++value) {
      Floats& column = state[value];
      for (float& entry : column) entry *= decay;
      AddUpdate((v[t][value] - Dot(column, k[t])) * beta, k[t], column);
      out.values.push_back(Dot(column, q[t]) * scale);
    }
    if (std::ssize(out.checkpoints) < p.Checkpoints(sequence) && (t + 1) % p.checkpoints.every == 0)
      Append(state, out.checkpoints.emplace_back());
  }
}

void Scan(const GdnInputs& in, int64_t sequence, int64_t head, Columns& state,
          ReproducibleGdn& out) {
  const GdnProblem& p = in.problem;
  const TokenRows k(in, in.k, sequence, head, p.d_k);
  const TokenRows w(in, in.w, sequence, head, p.d_k);
  const TokenRows u(in, in.u, sequence, head, p.d_v);
  const TokenRows g(in, in.g, sequence, head, 1);
  const TokenRows gk(in, in.gk, sequence, head, p.d_k);
  const auto decay = [](float gate, GdnGateBase base) {
    return Exp2(base == GdnGateBase::kTwo ? gate : gate * kLog2E);
  };
  for (int64_t first = 0; first < p.lengths[sequence]; first += kGdnChunk) {
    const int64_t last = std::min(first + kGdnChunk, p.lengths[sequence]) - 1;
    Append(state, out.h);
    Columns snapshot = state;
    for (int64_t i = 0; i < p.d_v * p.d_k; ++i) {
      float& entry = state[i / p.d_k][i % p.d_k];
      snapshot[i / p.d_k][i % p.d_k] = static_cast<float>(RoundTo(DataType::kBf16, entry));
      entry = entry * decay(g[last][0], p.g_base) * decay(gk[last][i % p.d_k], p.gk_base);
    }
    for (int64_t t = first; t <= last; ++t) {
      const float weight = decay(g[last][0] - g[t][0], p.g_base);
      for (int64_t value = 0; value < p.d_v; ++value) {
        const float v_new = u[t][value] - Dot(snapshot[value], w[t]);
        AddUpdate(v_new * weight, k[t], state[value]);
        out.values.push_back(v_new);
      }
    }
  }
}

}  // namespace

ReproducibleGdn::ReproducibleGdn(const GdnInputs& inputs, int64_t sequence, int64_t head) {
  const GdnProblem& p = inputs.problem;
  Columns state(p.d_v, Floats(p.d_k));
  const std::vector<double> initial = inputs.InitialState(sequence, head);
  for (int64_t i = 0; i < std::ssize(initial); ++i)
    state[i % p.d_v][i / p.d_v] = static_cast<float>(initial[i]);
  (p.is_scan ? Scan : Whole)(inputs, sequence, head, state, *this);
  Append(state, final_state);
}

}  // namespace lockstep::conformance
