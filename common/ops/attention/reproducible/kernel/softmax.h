// From scores to weights: the options, the mask, and each row's running softmax.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include "common/device/builtins.h"
#include "common/device/layout.h"
#include "common/device/reproducible/functions.h"
#include "common/ops/attention/config.h"
#include "common/ops/attention/kernel/options.h"
#include "common/ops/attention/kernel/work.h"
#include "common/ops/attention/reproducible/arithmetic.h"
#include "common/ops/attention/reproducible/kernel/inputs.h"
#include "common/ops/attention/reproducible/kernel/lanes.h"

namespace lockstep::reproducible::attention {

template <auto kTerms, int kFirst = 0, typename T>
LOCKSTEP_DEVICE T Horner(T x) {
  constexpr float kTerm = kTerms[kFirst];
  if constexpr (kFirst + 1 == kTerms.size()) {
    return kTerm;
  } else {
    return Fma<T>(Horner<kTerms, kFirst + 1>(x), x, kTerm);
  }
}

// 2^x for x up to 0. It is 0 below -126.5, and for a NaN.
template <int kCount>
LOCKSTEP_DEVICE Floats<kCount> Weights(Floats<kCount> x) {
  // The sum's low bits are the exponent's field.
  constexpr float kBiased = kRounder + 127;
  x = FloatsOf<kCount>([&](int i) { return __builtin_fmaxf(x[i], -127); });
  const Floats<kCount> rounded = x + kBiased;
  const auto powers = BitCast<Floats<kCount>>(BitCast<Words<4 * kCount>>(rounded) << 23);
  return powers * Horner<kExp2Terms>(x - (rounded - kBiased));
}

LOCKSTEP_DEVICE float Weight(float x) { return Weights<1>(x)[0]; }

LOCKSTEP_DEVICE Run Tanhs(Run x) {
  const Run size = __builtin_elementwise_abs(x);
  const Run square = x * x;
  const Run series = Fma(x * square, Horner<kTanhTerms>(square), x);
  const Run shrunk = Weights<kRun>(size * (-2 * kLog2OfE));
  Run inverse = Horner<kReciprocalTerms>(shrunk);
  Unroll<2>([&](int) { inverse = Fma(Fma<Run>(-1 - shrunk, inverse, 1), inverse, inverse); });
  const Run quotient = (1 - shrunk) * inverse;
  return FloatsOf<kRun>([&](int i) {
    return size[i] >= kTanhSeriesEnd ? __builtin_copysignf(quotient[i], x[i]) : series[i];
  });
}

// ALiBi's, in log2 units.
LOCKSTEP_DEVICE float SlopeOf(const RowOptions& options) {
  return kLog2OfE * Exp2(options.Log2OfSlope());
}

template <int kCount>
LOCKSTEP_DEVICE void ApplyOptions(const AttentionParams& call, const AttentionWork& work,
                                  int first_key, Run (&logits)[kCount]) {
  const RareOptions& options = call.options;
  const Lane lane = Lane::Fresh();
  const Query query = QueryOf(call, work, lane);
  const RowOptions of_row(call, work, query);
  const auto distances = [&](int panel, int origin) {
    return FloatsOf<kRun>(
        [&](int i) { return static_cast<float>(first_key + lane.FirstKey(panel) + i - origin); });
  };
  const auto update = [&](const auto& change) {
    Unroll<kCount>([&](int panel) {
      logits[panel] = change(logits[panel], panel);
      SchedBarrier();
    });
  };
  if (options.alibi_heads != 0) {
    const Run slope = Chip::ForBroadcast(SlopeOf(of_row));
    update([&](Run x, int panel) { return Fma(slope, distances(panel, of_row.AlibiOrigin()), x); });
  }
  if (options.soft_cap != 0) {
    const float inverse = Divide(1, Opaque(options.soft_cap));
    update([&](Run x, int) { return options.soft_cap * Tanhs(x * inverse); });
  }
  if (options.alibi_slopes != nullptr) {
    const Run slope = Chip::ForBroadcast(-of_row.GivenSlope());
    update([&](Run x, int panel) {
      return Fma(slope, __builtin_elementwise_abs(distances(panel, work.Diagonal(query.token))), x);
    });
  }
}

// Turns the scores from that key on into logits in log2 units. That of an unseen key is minus
// infinity. A NaN becomes plus infinity, which a row's maximum keeps until the row is finished.
template <Widths kWidths, int kCount>
LOCKSTEP_DEVICE void MakeLogits(const AttentionParams& call, const AttentionWork& work,
                                int first_key, bool may_be_nan, Run (&scores)[kCount]) {
  const float scale = Unhoisted(work.logit_scale);
  Unroll<kCount>([&](int panel) { scores[panel] *= scale; });
  const bool has_options = kWidths.qk == kWidths.v && call.options.ChangesLogits();
  if (has_options || may_be_nan || !IsFinite(work.logit_scale)) [[unlikely]] {
    if (has_options) ApplyOptions(FreshKernelArgument<AttentionParams>(), work, first_key, scores);
    Unroll<kCount>([&](int panel) {
      const Run logits = scores[panel];
      scores[panel] = FloatsOf<kRun>(
          [&](int i) { return __builtin_isnan(logits[i]) != 0 ? kInfinity : logits[i]; });
    });
  }
  if (call.options.mask == nullptr && work.SeenBy(call, work.end_row - 1).begin <= first_key &&
      work.SeenBy(call, work.first_row).end >= first_key + kCount * kPanelKeys) [[likely]] {
    return;
  }
  const auto& fresh = FreshKernelArgument<AttentionParams>();
  const Lane lane = Lane::Fresh();
  Unroll<kCount>([&](int panel) {
    const uint32_t seen = SeenKeys(fresh, work, lane, first_key + lane.FirstKey(panel));
    Unroll<kRun>([&](int i) { scores[panel][i] = seen >> i & 1 ? scores[panel][i] : -kInfinity; });
  });
}

template <int kCount>
LOCKSTEP_DEVICE float LargestOf(float so_far, const Run (&logits)[kCount]) {
  Unroll<kCount * kRun / 2>([&](int i) {
    so_far = Chip::Largest(so_far, logits[i / 4][i % 4 * 2], logits[i / 4][i % 4 * 2 + 1]);
  });
  return so_far;
}

// Adds a block's weights as a tree: those 64 keys apart, then 32, 4, 2, 1, 16 and 8.
LOCKSTEP_DEVICE float SumOfBlock(const Run (&weights)[kPanels]) {
  constexpr int kStep = kPanels / 4;
  const auto sum_from = [&](int panel) {
    const Run run = (weights[panel] + weights[panel + 2 * kStep]) +
                    (weights[panel + kStep] + weights[panel + 3 * kStep]);
    const Floats<4> four = run.lo + run.hi;
    const Floats<2> two = four.lo + four.hi;
    return two[0] + two[1];
  };
  const float own = kStep == 1 ? sum_from(0) : sum_from(0) + sum_from(kStep - 1);
  return AcrossGroups(own, [](float a, float b) { return a + b; });
}

// What a row has besides its accumulators.
struct RowState {
  LOCKSTEP_DEVICE float Shrink() const { return is_shrunk ? kShrink : 1; }

  float row_max = -__FLT_MAX__;
  float row_sum = 0;
  bool is_shrunk = false;
};

// Adds a segment to those before it.
class Join {
 public:
  LOCKSTEP_DEVICE Join(RowState& total, const RowState& segment) {
    const bool is_higher = segment.row_max > total.row_max;
    const float lesser = Weight(-__builtin_fabsf(segment.row_max - total.row_max));
    of_total_ = is_higher ? lesser : 1;
    of_segment_ = Chip::ForBroadcast(is_higher ? 1 : lesser);
    total_shrink_ = segment.is_shrunk && !total.is_shrunk ? kShrink : 1;
    segment_shrink_ = total.is_shrunk && !segment.is_shrunk ? kShrink : 1;
    total = {is_higher ? segment.row_max : total.row_max,
             Fma(segment.row_sum, of_segment_, total.row_sum * of_total_),
             total.is_shrunk || segment.is_shrunk};
  }

  // For accumulators.
  template <typename T>
  LOCKSTEP_DEVICE T operator()(T total, T segment) const {
    return Fma<T>(segment * segment_shrink_, of_segment_, total * total_shrink_ * of_total_);
  }

 private:
  float of_total_;
  float of_segment_;
  float total_shrink_;
  float segment_shrink_;
};

}  // namespace lockstep::reproducible::attention
