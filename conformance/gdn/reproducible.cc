#include "conformance/gdn/reproducible.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>
#include <span>

#include "common/device/reproducible/functions.h"
#include "conformance/support/reproducible.h"

namespace lockstep::conformance {
namespace {

using reproducible::Exp2;
using Floats = std::vector<float>;
using Channels = std::span<const float>;

constexpr float kLog2E = std::numbers::log2e_v<float>;

// Sixteen chains over adjacent channels, which are then added as a tree.
LOCKSTEP_WITH_FMA float Dot(Channels a, Channels b) {
  TreeLeaves parts = {};
  const size_t run = a.size() / parts.size();
  for (size_t i = 0; i < run; ++i) {
    for (size_t part = 0; part < parts.size(); ++part) {
      parts[part] = std::fma(a[part * run + i], b[part * run + i], parts[part]);
    }
  }
  return SumAsTree(parts);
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
      scale_by(1 / std::sqrt(square));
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

void Whole(const GdnInputs& in, int64_t sequence, int64_t head, Columns& state,
           ReproducibleGdn& out) {
  const GdnProblem& p = in.problem;
  TokenRows q(in, in.q, sequence, head, p.d_k);
  TokenRows k(in, in.k, sequence, head, p.d_k);
  const TokenRows v(in, in.v, sequence, head, p.d_v);
  const TokenRows g(in, in.log_decay, sequence, head, 1);
  const TokenRows beta(in, in.beta, sequence, head, 1);
  if (p.l2norm_qk) {
    q.Normalise();
    k.Normalise();
  }
  const auto scale = static_cast<float>(p.Scale());
  for (int64_t t = 0; t < p.lengths[sequence]; ++t) {
    const float decay = Exp2(g[t][0] * kLog2E);
    for (int64_t value = 0; value < p.d_v; ++value) {
      Floats& column = state[value];
      for (float& entry : column) entry *= decay;
      AddUpdate((v[t][value] - Dot(column, k[t])) * beta[t][0], k[t], column);
      out.values.push_back(Dot(column, q[t]) * scale);
    }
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
  if (p.has_initial_state && p.Slot(sequence) != kGdnPaddingIndex) {
    const std::vector<double> initial = inputs.Matrix(inputs.state, p.Slot(sequence), head);
    for (int64_t i = 0; i < std::ssize(initial); ++i)
      state[i % p.d_v][i / p.d_v] = static_cast<float>(initial[i]);
  }
  (p.is_scan ? Scan : Whole)(inputs, sequence, head, state, *this);
  Append(state, final_state);
}

}  // namespace lockstep::conformance
