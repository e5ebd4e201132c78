// The gated delta net's matrix operands, and the ways between them and f32.
//
// A chip describes its matrix instructions by a type Mma with these members:
//   kLayout, Accumulator        the lane map, and a tile of f32
//   Operand                     a fragment of 16-bit floats, kDepth deep
//   MultiplyPart<type>(i, a, b, c)  the ith of the kParts instructions of c + a b
//   MultiplyF32(x, y, c)        c + x^T y, for three accumulators
//   Narrow(low, high)           rounds two floats to bf16. A NaN among them must be canonical, or
//                               have come from a bf16.
//   NarrowOperand(low, high)    the same, but a tie may go either way
//   Exp2(x), InverseRoot(x)     the approximate instructions
//   KeyOrderOf(channels)        the KeyOrder of so many channels that lie side by side in LDS
//
// A lane holds one column of an accumulator, as it does of a second operand, and one row of a first
// operand. So a tile that is narrowed is half a second operand, or half a first one transposed.
#pragma once

#include <cstdint>

#include "common/data_type.h"
#include "common/device/buffer.h"
#include "common/device/builtins.h"
#include "common/device/layout.h"
#include "common/device/number_formats.h"

namespace lockstep::gdn {

// Which key channels a lane holds of one fragment: two runs of consecutive ones. Any order serves
// that the state and the operands share, so each chip takes the one that it reads k's columns in.
struct KeyOrder {
  int per_fragment = 0;
  int per_group = 0;
  int per_run = 0;
  // Whether the state's two tiles take alternate channels, rather than a run each.
  bool tiles_alternate = false;
};

LOCKSTEP_DEVICE float Canonical(float value) {
  return __builtin_isnan(value) != 0 ? __builtin_nanf("") : value;
}

template <typename Whole>
LOCKSTEP_DEVICE float WidenBf16(const Whole& words, int index) {
  const uint32_t word = words[index / 2];
  return BitCast<float>(index % 2 == 0 ? word << 16 : word & 0xFFFF0000);
}

// value(0) to value(kCount - 1) in bf16.
template <typename Mma, int kCount, typename Value>
LOCKSTEP_DEVICE Registers<2 * kCount> Narrowed(const Value& value) {
  Registers<2 * kCount> words;
  Unroll<CeilDiv(kCount, 2)>(
      [&](int i) { words[i] = Mma::Narrow(value(2 * i), value(Min(2 * i + 1, kCount - 1))); });
  return words;
}

// An accumulator in bf16.
template <typename Mma>
LOCKSTEP_DEVICE auto HighPart(const typename Mma::Accumulator& acc) {
  return Narrowed<Mma, Mma::kLayout.run>([&](int row) { return acc[row]; });
}

// What that lacks of it.
template <typename Mma>
LOCKSTEP_DEVICE Mma::Accumulator Dropped(typename Mma::Accumulator acc) {
  const auto high = HighPart<Mma>(acc);
  Unroll<Mma::kLayout.run>([&](int row) { acc[row] -= WidenBf16(high, row); });
  return acc;
}

// The high halves of value(0) to value(kCount - 1), which are those values cut to bf16.
template <int kCount, typename Value>
LOCKSTEP_DEVICE Words<2 * kCount> Truncated(const Value& value) {
  constexpr uint32_t kHighHalves = 0x07060302;
  Words<2 * kCount> words;
  Unroll<kCount / 2>([&](int i) {
    words[i] = __builtin_amdgcn_perm(BitCast<uint32_t>(value(2 * i + 1)),
                                     BitCast<uint32_t>(value(2 * i)), kHighHalves);
  });
  return words;
}

LOCKSTEP_DEVICE float CutOffByTruncation(float value) {
  return value - BitCast<float>(BitCast<uint32_t>(value) & 0xFFFF0000);
}

// c + a b
template <typename Mma, DataType kType = DataType::kBf16>
LOCKSTEP_DEVICE Mma::Accumulator Product(typename Mma::Operand a, typename Mma::Operand b,
                                         typename Mma::Accumulator c) {
  Unroll<Mma::kParts>([&](int part) { c = Mma::template MultiplyPart<kType>(part, a, b, c); });
  return c;
}

// As MultiplyF32, for sums that cancel. Each factor is cut into three bf16 pieces. The first
// pieces' products have 16 bits, so those of like size sum without a rounding, and the others are
// small.
template <typename Mma>
LOCKSTEP_DEVICE Mma::Accumulator MultiplyCompensated(typename Mma::Accumulator x,
                                                     typename Mma::Accumulator y,
                                                     typename Mma::Accumulator c) {
  constexpr int kPieces = 3;
  typename Mma::Operand xs[kPieces] = {};
  typename Mma::Operand ys[kPieces] = {};
  Unroll<kPieces>([&](int i) {
    SetPart(xs[i], 0, HighPart<Mma>(x));
    SetPart(ys[i], 0, HighPart<Mma>(y));
    x = Dropped<Mma>(x);
    y = Dropped<Mma>(y);
  });
  const auto add = [&](int i, int j, Mma::Accumulator sum) {
    return Mma::template MultiplyPart<DataType::kBf16>(0, xs[i], ys[j], sum);
  };
  return c + add(0, 0, {}) + add(0, 1, add(1, 0, add(1, 1, add(0, 2, add(2, 0, {})))));
}

template <DataType kType>
LOCKSTEP_DEVICE float WidenHalf(uint32_t word, int half) {
  if (kType == DataType::kBf16) return WidenBf16(Words<4>{word}, half);
  return static_cast<float>(BitCast<Vector<_Float16, 2>>(word)[half]);
}

template <typename Mma, DataType kType>
LOCKSTEP_DEVICE uint32_t NarrowOutput(float low, float high) {
  return kType == DataType::kF16 ? NarrowPair<DataType::kF16>(low, high) : Mma::Narrow(low, high);
}

template <typename Mma, DataType kType>
LOCKSTEP_DEVICE uint32_t NarrowOperand(float low, float high) {
  return kType == DataType::kF16 ? NarrowPair<DataType::kF16>(low, high)
                                 : Mma::NarrowOperand(low, high);
}

// What a narrowed pair lacks of the two floats.
template <typename Mma, DataType kType>
LOCKSTEP_DEVICE uint32_t LowPair(float low, float high, uint32_t narrowed) {
  return NarrowOperand<Mma, kType>(low - WidenHalf<kType>(narrowed, 0),
                                   high - WidenHalf<kType>(narrowed, 1));
}

}  // namespace lockstep::gdn
