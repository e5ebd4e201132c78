// How a streaming wave multiplies. Its Mma is that of mma.h, but each operand has its own width and
// its own Decode(). The groups of lanes alternate along k, in runs of kRunOfA or kRunOfB bytes.
#pragma once

#include <cstdint>

#include "common/data_type.h"
#include "common/device/builtins.h"
#include "common/device/fp8.h"
#include "common/device/layout.h"

namespace lockstep {

template <typename Mma>
struct OneTypeMma : Mma {
  static constexpr int kBytesOfA = Mma::kOperandBytes;
  static constexpr int kBytesOfB = kBytesOfA;
  static constexpr int kRunOfA = kChunkBytes;
  static constexpr int kRunOfB = kChunkBytes;

  static LOCKSTEP_DEVICE auto DecodeA(Words<kBytesOfA> stored, uint32_t scale) {
    return Mma::Decode(stored, scale);
  }
  static LOCKSTEP_DEVICE auto DecodeB(Words<kBytesOfB> stored, uint32_t scale) {
    return Mma::Decode(stored, scale);
  }
};

// A chunk of e4m3 in a format that the chip does not convert.
template <DataType kType, DataType kFormat>
struct ForeignFp8Weights {
  static constexpr DataType kWidened = kType;
  static constexpr int kBytes = kChunkBytes;
  static constexpr bool kEvenValuesFirst = false;
  static LOCKSTEP_DEVICE Words<32> Decode(Words<16> codes, uint32_t /*scale*/) {
    return WidenAnyE4m3<kType, 16>(codes, kFormat);
  }
};

// Weights::Decode() widens Weights::kBytes to the type of Instruction, Weights::kWidened. With
// kEvenValuesFirst, each eight come as 0, 2, 4, 6, 1, 3, 5, 7.
//
// f16 does not have the range of MX weights. So they become bf16, and an f16 of A the sum of two.
template <DataType kInput, typename Instruction, typename Weights>
struct WeightOnlyMma {
  using Widened = decltype(Weights::Decode({}, 0));
  using Accumulator = Instruction::Accumulator;
  static constexpr FragmentLayout kLayout = Instruction::kLayout;
  static constexpr int kBytesOfA = sizeof(Widened);
  static constexpr int kBytesOfB = Weights::kBytes;
  static constexpr int kRunOfA = kBytesOfA;
  static constexpr int kRunOfB = kBytesOfB;
  static constexpr int kScaleBytes = 1;
  static constexpr float kAccumulatorFactor = 1;
  static constexpr int kTerms = kInput == Weights::kWidened ? 1 : 2;
  struct Terms {
    Widened terms[kTerms];
  };

  static LOCKSTEP_DEVICE Terms DecodeA(Widened stored, uint32_t /*scale*/) {
    Widened pairs = stored;
    if constexpr (Weights::kEvenValuesFirst) {
      Unroll<kBytesOfA / 4>([&](int i) {
        const int from = i / 4 * 4 + i % 2 * 2;
        pairs[i] = __builtin_amdgcn_perm(stored[from + 1], stored[from],
                                         i % 4 < 2 ? 0x05040100 : 0x07060302);
      });
    }
    Terms a = {{pairs}};
    if constexpr (kTerms == 2) {
      Unroll<kBytesOfA / 4>([&](int i) {
        using Floats = Vector<float, 2>;
        const auto values =
            __builtin_convertvector(BitCast<Vector<_Float16, 2>>(uint32_t{pairs[i]}), Floats);
        Floats rest;
        Unroll<2>([&](int j) {
          const float low =
              values[j] - BitCast<float>(BitCast<uint32_t>(float{values[j]}) & 0xFFFF0000);
          rest[j] = IsFinite(values[j]) ? low : 0;
        });
        a.terms[0][i] = CutPair<DataType::kBf16>(values);
        a.terms[1][i] = CutPair<DataType::kBf16>(rest);
      });
    }
    return a;
  }

  static LOCKSTEP_DEVICE Widened DecodeB(Words<kBytesOfB> stored, uint32_t scale) {
    return Weights::Decode(stored, scale);
  }

  static LOCKSTEP_DEVICE Accumulator Multiply(Widened b, const Terms& a, Accumulator acc) {
    constexpr int kBytes = Instruction::kOperandBytes;
    Unroll<kTerms * kBytesOfA / kBytes>([&](int i) {
      acc = Instruction::Multiply(Part<kBytes>(b, i / kTerms),
                                  Part<kBytes>(a.terms[i % kTerms], i / kTerms), acc);
    });
    return acc;
  }
};

}  // namespace lockstep
