// How a wave multiplies fragments that its matrix instruction cannot read as they are stored.
//
// An Mma has kLayout, Accumulator and kOperandBytes as an instruction does. Decode() turns a lane's
// stored bytes and their scale into an Operand, once for all the calls of Multiply() that use it.
// The true results are kAccumulatorFactor times those that it gives.
#pragma once

#include <cstdint>

#include "common/device/builtins.h"
#include "common/device/layout.h"

namespace lockstep {

// Codec::Decode() gives one or more operands of Instruction from Codec::kBytes stored ones.
template <typename Instruction, typename Codec>
struct DecodingMma {
  static constexpr FragmentLayout kLayout = Instruction::kLayout;
  static constexpr int kOperandBytes = Codec::kBytes;
  static constexpr int kScaleBytes = 1;
  static constexpr float kAccumulatorFactor = Codec::kValueFactor * Codec::kValueFactor;
  using Accumulator = Instruction::Accumulator;
  using Operand = decltype(Codec::Decode({}, 0));

  static LOCKSTEP_DEVICE Operand Decode(Words<kOperandBytes> stored, uint32_t scale) {
    return Codec::Decode(stored, scale);
  }
  static LOCKSTEP_DEVICE Accumulator Multiply(Operand a, Operand b, Accumulator acc) {
    constexpr int kBytes = Instruction::kOperandBytes;
    if constexpr (sizeof(Operand) == kBytes) {
      return Instruction::Multiply(a, b, acc);
    } else {
      Unroll<sizeof(Operand) / kBytes>(
          [&](int i) { acc = Instruction::Multiply(Part<kBytes>(a, i), Part<kBytes>(b, i), acc); });
      return acc;
    }
  }
};

template <int kSize>
struct AsStored {
  static constexpr int kBytes = kSize;
  static constexpr float kValueFactor = 1;
  static LOCKSTEP_DEVICE Words<kBytes> Decode(Words<kBytes> stored, uint32_t /*scale*/) {
    return stored;
  }
};

template <typename Instruction>
using PlainMma = DecodingMma<Instruction, AsStored<Instruction::kOperandBytes>>;

// FNUZ e4m3 as f16. No OCP code would do for 240, which is 480 halved.
template <int kSize>
struct FnuzAsF16 {
  static constexpr int kBytes = kSize;
  static constexpr float kValueFactor = 128;

  // Even codes come before odd ones. The order of k is free, since both operands have the same.
  static LOCKSTEP_DEVICE Words<2 * kBytes> Decode(Words<kBytes> stored, uint32_t /*scale*/) {
    constexpr uint32_t kSigns = 0x80808080;
    Words<2 * kBytes> halves;
    uint32_t borrows = 0;  // Some byte's sign is set if any code is 0x80, the NaN.
    Unroll<kBytes / 4>([&](int i) {
      const uint32_t codes = stored[i];
      halves[2 * i] = WidenHighBytes(codes << 8);
      halves[2 * i + 1] = WidenHighBytes(codes);
      borrows |= ((codes ^ kSigns) - 0x01010101) & codes;
    });
    // A NaN spoils the same results wherever it stands in its row.
    if ((borrows & kSigns) != 0) halves[kBytes / 2 - 1] = 0x7FFF7FFF;
    return halves;
  }

 private:
  static LOCKSTEP_DEVICE uint32_t WidenHighBytes(uint32_t codes) {
    return BitCast<uint32_t>(BitCast<Vector<int16_t, 2>>(codes) >> 1) & 0xBF80BF80;
  }
};

// For a matrix instruction that applies e8m0 scales itself.
template <typename Instruction>
struct MxMma {
  static constexpr FragmentLayout kLayout = Instruction::kLayout;
  static constexpr int kOperandBytes = Instruction::kOperandBytes;
  static constexpr int kScaleBytes = Instruction::kScaleBytes;
  static constexpr float kAccumulatorFactor = 1;
  using Accumulator = Instruction::Accumulator;
  struct Operand {
    Words<kOperandBytes> values;
    uint32_t scale;
    int scale_byte = 0;  // Known when compiling.
  };

  static LOCKSTEP_DEVICE Operand Decode(Words<kOperandBytes> stored, uint32_t scale) {
    return {stored, scale};
  }
  static LOCKSTEP_DEVICE Accumulator Multiply(const Operand& a, const Operand& b, Accumulator acc) {
    if constexpr (kScaleBytes == 1) {
      if (a.scale_byte == 1)
        return Instruction::template Multiply<1>(a.values, a.scale, b.values, b.scale, acc);
      if (a.scale_byte == 2)
        return Instruction::template Multiply<2>(a.values, a.scale, b.values, b.scale, acc);
      if (a.scale_byte == 3)
        return Instruction::template Multiply<3>(a.values, a.scale, b.values, b.scale, acc);
    }
    return Instruction::Multiply(a.values, a.scale, b.values, b.scale, acc);
  }
};

}  // namespace lockstep
