// The soft cap and given slopes of the tuned kernels. They change a block's scores in the branch
// that masks, so a call without them pays nothing. A kernel that `caps` does that in its usual
// step.
//
// Scores keep units of their own: a logit is Scale() * score + Offset(). Under a cap, a score is
// the sigmoid of twice the argument of tanh.
#pragma once

#include "common/device/builtins.h"
#include "common/ops/attention/config.h"
#include "common/ops/attention/kernel/online_softmax.h"
#include "common/ops/attention/kernel/options.h"
#include "common/ops/attention/kernel/work.h"

namespace lockstep {

template <int kRows, int kLaneScores, bool kPackedMath>
class ScoreOptions {
 public:
  // Without a cap, `scale` turns a score into a logit. It is positive.
  LOCKSTEP_DEVICE ScoreOptions(const RareOptions& options, float scale, bool are_offered)
      : scale_(scale) {
    if (!are_offered) return;
    has_slopes_ = options.alibi_slopes != nullptr;
    if (options.soft_cap == 0) return;
    const float ratio = scale * Reciprocal(options.soft_cap);
    // It must not become 0, which means no cap, or infinite. A NaN stays one.
    const float held = ratio < 0x1p-120F ? 0x1p-120F : ratio > 0x1p120F ? 0x1p120F : ratio;
    to_exponent_ = BitCast<int>(UniformFloat(-2 * kLog2OfE * held));
    scale_ = UniformFloat(2 * options.soft_cap);
  }

  template <typename HeadOfRow>
  LOCKSTEP_DEVICE void LoadSlopes(const RareOptions& options, const HeadOfRow& head_of) {
    if (!has_slopes_) return;
    Unroll<kRows>([&](int row) {
      slopes_[row] = ReadEntry(options.alibi_slopes, head_of(row)) * kLog2OfE * Reciprocal(scale_);
    });
  }

  LOCKSTEP_DEVICE bool HasCap() const { return to_exponent_ != 0; }
  LOCKSTEP_DEVICE bool HasSlopes() const { return has_slopes_; }
  LOCKSTEP_DEVICE float Scale() const { return scale_; }
  LOCKSTEP_DEVICE float Offset() const { return HasCap() ? scale_ * -0.5F : 0; }

  // Of one pair. An infinite score may come from a partial sum of either sign. If that
  // `may_overflow`, it gives a NaN, which sends the row to the careful path.
  template <typename Scores>
  LOCKSTEP_DEVICE void Cap(Scores& scores, int pair, bool may_overflow) const {
    constexpr int kWidth = kPackedMath ? 2 : 1;
    using Floats = Vector<float, kWidth>;
    const int row = 2 * pair / kLaneScores;
    Unroll<2 / kWidth>([&](int run) {
      const int first = 2 * pair % kLaneScores + run;
      Floats given;
      Unroll<kWidth>([&](int i) { given[i] = scores.Get(row, first + i); });
      Floats values = given * BitCast<float>(to_exponent_);
      Unroll<kWidth>([&](int i) { values[i] = Exp2(values[i]); });
      values += 1;
      Unroll<kWidth>([&](int i) { values[i] = Reciprocal(values[i]); });
      if (may_overflow) values = __builtin_elementwise_fma(given, Floats(0), values);
      Unroll<kWidth>([&](int i) { scores.Set(row, first + i, values[i]); });
    });
  }

  // Score i is that of the key `distance` + key_of(i) past the row's diagonal.
  template <typename Scores, typename KeyOf>
  LOCKSTEP_DEVICE void AddSlope(Scores& scores, int row, int distance, const KeyOf& key_of) const {
    scores.Update(row, [&](float score, int i) {
      const float keys = static_cast<float>(distance) + static_cast<float>(key_of(i));
      return __builtin_fmaf(-slopes_[row], __builtin_fabsf(keys), score);
    });
  }

 private:
  float scale_;
  int to_exponent_ = 0;  // The bits of a float, which the scalar unit can test.
  bool has_slopes_ = false;
  float slopes_[kRows] = {};
};

}  // namespace lockstep
