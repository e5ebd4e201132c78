// How a wave multiplies fragments that its matrix instruction cannot read as they are stored.
//
// A product has kLayout, Sums and kOperandBytes as an instruction does. Decode() turns a lane's
// stored bytes and their scale into an Operand, once for all the calls of Multiply() that use it.
// The true sums are kSumFactor times those that it gives.
#pragma once

#include <cstdint>

#include "common/kernel/builtins.h"
#include "common/layout.h"

namespace lockstep {

// Codec::Decode() gives one or more operands of Mma from Codec::kBytes stored ones.
template <typename Mma, typename Codec>
struct DecodingProduct {
  static constexpr FragmentLayout kLayout = Mma::kLayout;
  static constexpr int kOperandBytes = Codec::kBytes;
  static constexpr int kScaleBytes = 1;
  static constexpr float kSumFactor = Codec::kValueFactor * Codec::kValueFactor;
  using Sums = Mma::Sums;
  using Operand = decltype(Codec::Decode({}, 0));

  static LOCKSTEP_DEVICE Operand Decode(Words<kOperandBytes> stored, uint32_t scale) {
    return Codec::Decode(stored, scale);
  }
  static LOCKSTEP_DEVICE Sums Multiply(Operand a, Operand b, Sums sums) {
    constexpr int kBytes = Mma::kOperandBytes;
    if constexpr (sizeof(Operand) == kBytes) {
      return Mma::Multiply(a, b, sums);
    } else {
      Unroll<sizeof(Operand) / kBytes>(
          [&](int i) { sums = Mma::Multiply(Part<kBytes>(a, i), Part<kBytes>(b, i), sums); });
      return sums;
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

template <typename Mma>
using PlainProduct = DecodingProduct<Mma, AsStored<Mma::kOperandBytes>>;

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
    // A NaN spoils the same sums wherever it stands in its row.
    if ((borrows & kSigns) != 0) halves[kBytes / 2 - 1] = 0x7FFF7FFF;
    return halves;
  }

 private:
  static LOCKSTEP_DEVICE uint32_t WidenHighBytes(uint32_t codes) {
    return BitCast<uint32_t>(BitCast<Vector<int16_t, 2>>(codes) >> 1) & 0xBF80BF80;
  }
};

// For a matrix instruction that applies e8m0 scales itself.
template <typename Mma>
struct MxProduct {
  static constexpr FragmentLayout kLayout = Mma::kLayout;
  static constexpr int kOperandBytes = Mma::kOperandBytes;
  static constexpr int kScaleBytes = Mma::kScaleBytes;
  static constexpr float kSumFactor = 1;
  using Sums = Mma::Sums;
  struct Operand {
    Words<kOperandBytes> values;
    uint32_t scale;
    int scale_byte = 0;  // Known when compiling.
  };

  static LOCKSTEP_DEVICE Operand Decode(Words<kOperandBytes> stored, uint32_t scale) {
    return {stored, scale};
  }
  static LOCKSTEP_DEVICE Sums Multiply(const Operand& a, const Operand& b, Sums sums) {
    if constexpr (kScaleBytes == 1) {
      if (a.scale_byte == 1)
        return Mma::template Multiply<1>(a.values, a.scale, b.values, b.scale, sums);
      if (a.scale_byte == 2)
        return Mma::template Multiply<2>(a.values, a.scale, b.values, b.scale, sums);
      if (a.scale_byte == 3)
        return Mma::template Multiply<3>(a.values, a.scale, b.values, b.scale, sums);
    }
    return Mma::Multiply(a.values, a.scale, b.values, b.scale, sums);
  }
};

}  // namespace lockstep
