// Slices floats into signed bytes, and multiplies those on the matrix unit, which is exact.
#pragma once

#include <cstdint>

#include "common/device/builtins.h"
#include "common/device/layout.h"
#include "common/ops/attention/reproducible/arithmetic.h"
#include "common/ops/attention/reproducible/kernel/lanes.h"

namespace lockstep::reproducible::attention {

// A lane's share of an operand. The highest digit comes first, and a word has four numbers.
template <int kWords>
struct Digits {
  uint32_t of[kDigits][kWords];

  LOCKSTEP_DEVICE Words<kChunkBytes> Piece(int digit, int piece) const {
    Words<kChunkBytes> words;
    Unroll<4>([&](int i) { words[i] = of[digit][4 * piece + i]; });
    return words;
  }
};

// In LDS and in the workspace, the lanes' pieces of an operand lie side by side.
template <int kWords>
constexpr int PieceOffset(int tile, int digit, int piece) {
  return ((tile * kDigits + digit) * (kWords / 4) + piece) * kWaveSize * kChunkBytes;
}

// Adding one of these to a number of units rounds it to an integer, and leaves that in the sum's
// low three bytes, of which the lower two have 128 added. With a sign, the highest has 64 added.
inline constexpr float kUnsignedRounder = 0x1p23F + 0x8080;
inline constexpr float kSignedRounder = kUnsignedRounder + 0x1p22F;

// Takes four of `rounded`, from `first` on.
template <bool kIsSigned, int kWords, typename Rounded>
LOCKSTEP_DEVICE void SetDigits(Digits<kWords>& digits, int word, Rounded rounded, int first) {
  const auto pick = [&](int pair, uint32_t selector) {
    return __builtin_amdgcn_perm(Bits(rounded[first + 2 * pair + 1]),
                                 Bits(rounded[first + 2 * pair]), selector);
  };
  constexpr uint32_t kSigns = 0x80808080;
  // Ones fill the gaps of the second pair. With zeros, the compiler would not add all three at
  // once.
  const uint32_t tops[] = {pick(0, 0x0C0C0602), pick(1, kIsSigned ? 0x06020D0D : 0x06020C0C)};
  digits.of[0][word] =
      kIsSigned ? (tops[0] + tops[1] + (0x40404040 - 0xFFFF)) ^ kSigns : tops[0] | tops[1];
  const uint32_t lows[] = {pick(0, 0x05010400), pick(1, 0x05010400)};
  digits.of[1][word] = __builtin_amdgcn_perm(lows[1], lows[0], 0x07060302) ^ kSigns;
  digits.of[2][word] = __builtin_amdgcn_perm(lows[1], lows[0], 0x05040100) ^ kSigns;
}

// From the bits of the largest magnitude.
LOCKSTEP_DEVICE float PowerOf(uint32_t largest) {
  return BitCast<float>((largest + kPowerMargin) & 0x7F800000);
}

// Of two powers of two.
LOCKSTEP_DEVICE float Quotient(float numerator, float denominator) {
  return BitCast<float>(Bits(numerator) + Bits(1) - Bits(denominator));
}

template <int kCount>
LOCKSTEP_DEVICE float LargestMagnitude(float so_far, Floats<kCount> values) {
  Unroll<kCount / 2>(
      [&](int i) { so_far = Chip::LargestMagnitude(so_far, values[2 * i], values[2 * i + 1]); });
  return so_far;
}

// Values as whole units of a power.
template <int kCount>
struct Rounding {
  LOCKSTEP_DEVICE Rounding(Floats<kCount> values, float power) {
    const Floats<kCount> per_unit = Chip::ForBroadcast(Quotient(kUnitsPerPower, power));
    rounded = Fma<Floats<kCount>>(values, per_unit, kSignedRounder);
    lost = Fma(values, per_unit, kSignedRounder - rounded);
  }

  // But for the sign, these are 0 if every value is kept exactly.
  LOCKSTEP_DEVICE uint32_t LostBits(uint32_t so_far = 0) const {
    Unroll<kCount>([&](int i) { so_far |= Bits(lost[i]); });
    return so_far;
  }

  Floats<kCount> rounded;
  Floats<kCount> lost;
};

// A finite value loses at most half a unit, and so never sets this bit.
inline constexpr uint32_t kLostNan = 0x40000000;

using Sums = Chip::Mma::Accumulator;
inline constexpr int kStepWords = Chip::Mma::kOperandBytes / 4;

// sums[n] gets the products of the digits whose places add up to n, as far as it has entries. It
// calls after(its number in the tile) behind each matrix instruction.
template <int kWords, int kOrders, typename After>
LOCKSTEP_DEVICE void AddProducts(const uint32_t (&a)[kWords], int digit, const Digits<kWords>& b,
                                 Sums (&sums)[kOrders], const After& after) {
  Unroll<kDigits>([&](int other) {
    if (digit + other >= kOrders) return;
    Unroll<kWords / kStepWords>([&](int step) {
      const auto operand = [&](const uint32_t (&words)[kWords]) {
        Words<4 * kStepWords> part;
        Unroll<kStepWords>([&](int i) { part[i] = words[step * kStepWords + i]; });
        return part;
      };
      sums[digit + other] =
          Chip::Mma::Multiply(operand(a), operand(b.of[other]), sums[digit + other]);
      after((digit * kDigits + other) * (kWords / kStepWords) + step);
    });
  });
}

// A result becomes a float in so many steps, each of which fits under one matrix instruction.
inline constexpr int kFinishingSteps = 4;

// Multiplies tiles in LDS by `b`. It calls start(tile) before each, and under the next one
// finish(tile, step, result, sums by order). A later digit is read as soon as its registers are
// free.
template <int kTiles, int kOrders, int kWords, typename Start, typename Finish>
LOCKSTEP_DEVICE void MultiplyTiles(LdsAddress tiles, const Digits<kWords>& b, const Start& start,
                                   const Finish& finish) {
  constexpr int kInFlight = Chip::kDigitsInFlight;
  constexpr int kProducts = kDigits * kDigits - (2 * kDigits - 1 - kOrders);
  constexpr int kInstructions = kProducts * kWords / kStepWords;
  constexpr int kSteps = kFinishingSteps * kResults;
  constexpr int kStepsAtOnce = CeilDiv(kSteps, kInstructions);
  const LdsAddress own = Opaque(tiles + Lane().number * kChunkBytes);
  uint32_t a[kInFlight][kWords];
  const auto read = [&](int number) {
    if (number >= kTiles * kDigits) return;
    // The first piece comes last, so that one wait covers all.
    Unroll<kWords / 4>([&](int turn) {
      const int piece = kWords / 4 - 1 - turn;
      const auto words = ReadLds<kChunkBytes>(
          own + PieceOffset<kWords>(number / kDigits, number % kDigits, piece));
      Unroll<4>([&](int i) { a[number % kInFlight][4 * piece + i] = words[i]; });
    });
  };
  Unroll<kInFlight>(read);
  __builtin_amdgcn_s_setprio(Chip::kProductsPriority);
  Sums sums[kTiles][kOrders] = {};
  const auto take_step = [&](int tile, int step) {
    finish(tile, step / kResults, step % kResults, sums[tile]);
  };
  Unroll<kTiles>([&](int tile) {
    start(tile);
    Unroll<kDigits>([&](int digit) {
      const int number = tile * kDigits + digit;
      SchedBarrier();
      AddProducts(a[number % kInFlight], digit, b, sums[tile], [&](int instruction) {
        SchedBarrier();
        if (instruction + 1 == Min((digit + 1) * kDigits * kWords / kStepWords, kInstructions))
          read(number + kInFlight);
        SchedBarrier();
        Unroll<kStepsAtOnce>([&](int i) {
          const int step = instruction * kStepsAtOnce + i;
          if (tile > 0 && step < kSteps) take_step(tile - 1, step);
        });
        SchedBarrier();
      });
    });
  });
  __builtin_amdgcn_s_setprio(1 - Chip::kProductsPriority);
  SchedBarrier();
  Unroll<kSteps>([&](int step) { take_step(kTiles - 1, step); });
  SchedBarrier();
}

// Two adjacent orders of one result, in units of the lower.
LOCKSTEP_DEVICE float Joined(int higher, int lower) {
  return static_cast<float>(higher * 256 + lower);
}

}  // namespace lockstep::reproducible::attention
