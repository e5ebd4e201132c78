// The arithmetic that every kernel shares: from values to digits, and from their products to sums.
#pragma once

#include <cstdint>

#include "common/device/builtins.h"
#include "common/device/lanes.h"
#include "common/device/reproducible/elements.h"
#include "common/ops/gemm/reproducible/chip.h"
#include "common/ops/gemm/reproducible/config.h"

namespace lockstep::reproducible::gemm {

inline constexpr int kLaneRuns = kLaneValues / kRun;

// One digit of each of a lane's values.
using Digits = Words<kLaneValues>;

// A lane's share of a fragment. A value is about 2^-12 unit (2^16 d[0] + 2^8 d[1] + d[2]).
struct Fragment {
  Digits digits[kDigits];
  float unit;  // NaN if digits cannot stand for the block.
};

// As bits, so that NaN is the largest.
LOCKSTEP_DEVICE int LargestInLane(const Floats<kRun> (&runs)[kLaneRuns]) {
  if constexpr (kChip.has_maximum) {
    float chains[4] = {};  // One would wait for its own results.
    Unroll<kLaneValues>([&](int i) {
      float& chain = chains[i / 2 % 4];
      chain = __builtin_elementwise_maximum(chain, __builtin_fabsf(runs[i / kRun][i % kRun]));
    });
    const auto bits = [&](int i) { return BitCast<uint32_t>(chains[i]); };
    const auto larger = [](uint32_t a, uint32_t b) { return a < b ? b : a; };
    return static_cast<int>(larger(larger(bits(0), bits(1)), larger(bits(2), bits(3))) &
                            0x7FFFFFFF);
  }
  // As signed integers the positive floats come last, and as unsigned ones the negative.
  int32_t positive = 0;
  uint32_t negative = 0;
  Unroll<kLaneValues>([&](int i) {
    const uint32_t bits = BitCast<Words<4 * kRun>>(runs[i / kRun])[i % kRun];
    positive = __builtin_elementwise_max(positive, static_cast<int32_t>(bits));
    negative = __builtin_elementwise_max(negative, bits);
  });
  return Max(positive, static_cast<int>(negative & 0x7FFFFFFF));
}

LOCKSTEP_DEVICE uint32_t LargestMagnitude(const Floats<kRun> (&runs)[kLaneRuns]) {
  const int own = LargestInLane(runs);
  int largest = own;
  UnrollRange<1, kLayout.Groups()>(
      [&](int group) { largest = Max(largest, FromLane(Lane() ^ group * kFragmentRows, own)); });
  return largest;
}

// `scale` is that of the block, or 1.
LOCKSTEP_DEVICE Fragment Slice(const Floats<kRun> (&runs)[kLaneRuns], float scale) {
  const uint32_t largest = LargestMagnitude(runs);
  // Three digits end a little below 2^23, so a value that close takes the next exponent.
  const int exponent = Max(static_cast<int>((largest + 0x10000) >> 23), 22);
  const float unit = BitCast<float>((exponent - 10) << 23) * scale;
  // Within these limits, no product of two units and a block's sum leaves the normal range.
  const bool fits =
      largest < 0x7F800000 && __builtin_fabsf(unit) >= 0x1p-63F && __builtin_fabsf(unit) <= 0x1p48F;
  Fragment fragment;
  fragment.unit = largest == 0 ? 0 * scale : fits ? unit : __builtin_nanf("");

  // The addend gives each digit a bias of 128. It also lifts every value that has a fraction above
  // 2^23, where the FMA rounds it to an integer.
  const float to_integers = Opaque(BitCast<float>((276 - exponent) << 23));
  Unroll<kLaneRuns>([&](int run) {
    const auto biased = __builtin_convertvector(
        __builtin_elementwise_fma(runs[run], Floats<kRun>(to_integers), Floats<kRun>(0x808080)),
        Words<4 * kRun>);
    Unroll<kRun / 4>([&](int quad) {
      const auto pick = [&](int pair, uint32_t bytes) {
        return __builtin_amdgcn_perm(biased[4 * quad + 2 * pair + 1], biased[4 * quad + 2 * pair],
                                     bytes);
      };
      const auto set = [&](int digit, uint32_t four) {
        fragment.digits[digit][2 * run + quad] = four ^ 0x80808080;
      };
      set(0, pick(0, 0x0C0C0602) ^ pick(1, 0x06020C0C));
      const uint32_t lower[] = {pick(0, 0x05010400), pick(1, 0x05010400)};
      set(1, __builtin_amdgcn_perm(lower[1], lower[0], 0x07060302));
      set(2, __builtin_amdgcn_perm(lower[1], lower[0], 0x05040100));
    });
  });
  return fragment;
}

// For a fragment whose rows lie along a lane's results, the unit of each.
LOCKSTEP_DEVICE Floats<kLaneResults> UnitsAlongResults(const Fragment& fragment) {
  const int lane = FreshLane();
  return FloatsOf<kLaneResults>(
      [&](int i) { return FromLane(kLayout.ResultRow(lane, i), fragment.unit); });
}

// The products of two fragments' digits, by the sum of the digits' places. Those of places 3 and 4
// are left out.
struct DigitSums {
  static constexpr int kSteps = kLaneValues / IntegerMma::kOperandBytes;
  static constexpr int kProducts = 6;
  static constexpr int kMmas = kSteps * kProducts;

  // The rows of `x` lie along a lane's results.
  LOCKSTEP_DEVICE void Multiply(int mma, const Fragment& x, const Fragment& y) {
    constexpr int kOfX[kProducts] = {0, 0, 0, 1, 1, 2};
    constexpr int kOfY[kProducts] = {2, 1, 0, 1, 0, 0};
    const int i = kOfX[mma % kProducts];
    const int j = kOfY[mma % kProducts];
    const int step = mma / kProducts;
    places[i + j] =
        IntegerMma::Multiply(Part<IntegerMma::kOperandBytes>(x.digits[i], step),
                             Part<IntegerMma::kOperandBytes>(y.digits[j], step), places[i + j]);
  }

  // The block's sum, as a multiple of the two units.
  LOCKSTEP_DEVICE float Sum(int result) const { return Join(Parts(result)); }

  // The same in two steps.
  struct UpperAndLower {
    float upper;
    float lower;
  };
  LOCKSTEP_DEVICE UpperAndLower Parts(int result) const {
    return {static_cast<float>(places[0][result] * 256 + places[1][result]),
            static_cast<float>(places[2][result])};
  }
  static LOCKSTEP_DEVICE float Join(UpperAndLower parts) {
    return __builtin_fmaf(parts.lower, 0x1p-8F, parts.upper);
  }

  IntegerMma::Accumulator places[kDigits] = {};
};

// Each first digit's magnitude less one, or 0. The lower digits cannot take more away than that.
LOCKSTEP_DEVICE Digits LeastMagnitudes(Digits first) {
  constexpr uint32_t kSignsOfBytes = 0x0B090A08;
  Digits signs = first << 8;
  SchedBarrier();  // Word by word, each instruction would wait for the one before.
  Unroll<kLaneValues / 4>(
      [&](int i) { signs[i] = __builtin_amdgcn_perm(first[i], signs[i], kSignsOfBytes); });
  SchedBarrier();
  // The complement is right for negative digits, and one too much for those above 0.
  const Digits least = first ^ signs;
  SchedBarrier();
  Digits excess = least + 0x7F7F7F7F;
  SchedBarrier();
  excess &= ~signs & 0x80808080;
  SchedBarrier();
  excess >>= 7;
  SchedBarrier();
  return least - excess;
}

// From those of two fragments, a lower bound on a block's sum of |a b|, in the units of Sum().
LOCKSTEP_DEVICE Floats<kLaneResults> Measure(Digits x, Digits y) {
  IntegerMma::Accumulator sums = {};
  Unroll<DigitSums::kSteps>([&](int step) {
    sums = IntegerMma::Multiply(Part<IntegerMma::kOperandBytes>(x, step),
                                Part<IntegerMma::kOperandBytes>(y, step), sums);
  });
  return __builtin_convertvector(sums * 256, Floats<kLaneResults>);
}

// One result, to which the blocks are added in rising order.
//
// A block's error is a fixed multiple of its units, and the error that a result may have is a fixed
// multiple of its sum of |a b|. So each block adds a lower bound on its share of that sum to the
// margin, less the threshold that would pay for its error.
struct Total {
  static constexpr uint32_t kOpen = 0x7FC00000;  // This NaN asks for the exact path.

  LOCKSTEP_DEVICE void AddSum(float of_block, float units) {
    sum = __builtin_fmaf(of_block, units, sum);
  }
  LOCKSTEP_DEVICE void AddSurplus(float of_block, float units) {
    margin = __builtin_fmaf(of_block, __builtin_fabsf(units), margin);
  }
  LOCKSTEP_DEVICE float Result() const {
    return margin >= 0 && IsFinite(margin) && IsFinite(sum) ? sum : BitCast<float>(kOpen);
  }

  float sum = 0;
  float margin = 0;
};

}  // namespace lockstep::reproducible::gemm
