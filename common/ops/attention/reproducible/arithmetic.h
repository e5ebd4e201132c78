// The constants that decide the bits of reproducible attention, for the kernels and the host
// reference. docs/internals/reproducible.md defines the arithmetic.
#pragma once

#include <array>

#include "common/data_type.h"

namespace lockstep::reproducible::attention {

// Both count from a request's first key. The softmax advances by blocks, and starts anew in each
// segment, so that segments can go to different workgroups.
inline constexpr int kBlock = 128;
inline constexpr int kSegment = 4 * kBlock;

// The channels that share an exponent.
constexpr int KeyChunkOf(int qk_dim) { return qk_dim <= 256 ? qk_dim : 192; }
inline constexpr int kMostValueChunk = 128;

// A vector's power is that of its largest magnitude, or twice that if the magnitude's bits carry
// with this added. That leaves room for signed digits.
inline constexpr unsigned kPowerMargin = 0x40000;
inline constexpr float kLeastPower = 0x1p-26F;
// A chunk of q, k or v becomes integers, in units of its power over this.
inline constexpr float kUnitsPerPower = 0x1p21F;
// A chunk with a magnitude that is not below this is left to FMAs.
inline constexpr float kHuge = 0x1p49F;

// The product of two vectors' risks and this is their score's need: the least sum of |q k| for
// which twice the default mode's bound covers what the digits may lose.
constexpr float NeedPerRisk(int qk_dim) {
  return qk_dim >= 128  ? 0x1p36F
         : qk_dim >= 64 ? 0x1p37F
         : qk_dim >= 32 ? 0x1p38F
         : qk_dim >= 16 ? 0x1p39F
                        : 0x1p40F;
}
// The bound follows a row's largest sum. So a score also meets the need of another in its run of
// keys, up to that of a logit of this size.
inline constexpr int kKeyRun = 8;
inline constexpr float kMostSharedNeed = 16;

// The accumulators hold kGain times their true value, which keeps tiny products from underflowing.
// Once a row gives weight to a huge finite value, they hold kShrink times that, and so do not
// overflow.
inline constexpr float kGain = 0x1p50F;
inline constexpr float kShrink = 0x1p-74F;

// The same for a row's weights, which have no sign.
inline constexpr float kLeastWeightPower = 0x1p-104F;
inline constexpr float kUnitsPerWeightPower = 0x1p22F;
// A weight of fewer units waits for a later pass. `type` is that of the default mode's weights.
constexpr float LeastWeightUnits(DataType type) { return type == DataType::kF16 ? 512 : 64; }

// 2^x for x from -1/2 to 1/2, within 1.1e-7 of its size. The constant comes first.
inline constexpr std::array<float, 6> kExp2Terms = {
    // NOLINTNEXTLINE(modernize-use-std-numbers): the terms are fitted.
    1, 0x1.62e42ap-1F, 0x1.ebf9bcp-3F, 0x1.c6b752p-5F, 0x1.3cea8ap-7F, 0x1.5bba16p-10F};

// tanh(x) / x - 1 in powers of x^2, below kTanhSeriesEnd.
inline constexpr std::array<float, 4> kTanhTerms = {-1.0F / 3, 2.0F / 15, -17.0F / 315,
                                                    62.0F / 2835};
inline constexpr float kTanhSeriesEnd = 0.25F;
// 1 / (1 + x) for x from 0 to 0.61, within 0.4%. Two Newton steps follow.
inline constexpr std::array<float, 3> kReciprocalTerms = {0.9966F, -0.8917F, 0.4571F};

}  // namespace lockstep::reproducible::attention
