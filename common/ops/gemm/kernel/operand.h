// A or B where it lies in memory, for code that takes it value by value and not by matrix
// instruction.
#pragma once

#include <cstdint>

#include "common/data_type.h"
#include "common/device/builtins.h"
#include "common/device/reproducible/elements.h"
#include "common/ops/gemm/config.h"
#include "common/ops/gemm/kernel/output.h"
#include "common/ops/gemm/params.h"

namespace lockstep {

// Of one product of the batch. `index` is a row of A or a column of B.
struct StoredOperand {
  static LOCKSTEP_DEVICE StoredOperand A(const GemmParams& p, const GemmKind& kind, int batch) {
    const StepScaling scaling = p.a_scales.data != nullptr ? kind.scaling : StepScaling::kNone;
    return {p.a, p.a_scales, kind.input, scaling, p.a_is_transposed, batch, p.m, p.k};
  }
  static LOCKSTEP_DEVICE StoredOperand B(const GemmParams& p, const GemmKind& kind, int batch) {
    const StepScaling scaling = p.b_scales.data != nullptr ? kind.scaling : StepScaling::kNone;
    const int k = kind.Widening() == 4 ? p.k / 2 : p.k;
    return {p.b, p.b_scales, kind.weights, scaling, !p.b_is_transposed, batch, p.n, k};
  }

  LOCKSTEP_DEVICE int Bits() const { return reproducible::BitsOf(type); }
  LOCKSTEP_DEVICE int Depth() const { return Bits() == 4 ? 2 * stored_k : stored_k; }

  // An f32, or an e8m0 code.
  LOCKSTEP_DEVICE uint32_t ScaleBits(int index, int k) const {
    const char* const first = scales.data + batch * scales.batch_stride;
    if (scaling == StepScaling::kBlock) {
      const char* const at = first + scales.RowOffset(index) + k / kScaleBlock * scales.word_stride;
      return ReadF32OrBf16(at, scales.is_bf16).Bits(scales.is_bf16);
    }
    const int block = k / kMxBlock;
    const int row = scales.interleaved ? index % kScaleGroupRows : 0;
    const int word = scales.interleaved ? block / 8 * 2 : block / 4;
    const int byte = scales.interleaved ? InterleavedScaleOffset(row, block % 8) : block % 4;
    return ReadGlobal<uint8_t>(first + scales.RowOffset(index - row) + word * scales.word_stride +
                               byte);
  }

  LOCKSTEP_DEVICE float Scale(uint32_t bits) const {
    if (scaling == StepScaling::kBlock) return BitCast<float>(bits);
    return bits == 0 ? 0x1p-127F : bits == 255 ? __builtin_nanf("") : BitCast<float>(bits << 23);
  }

  // In bytes. Offsets add up where the sums of the coordinates have no carry.
  LOCKSTEP_DEVICE int64_t Offset(int index, int k) const {
    const int column = k_is_row ? index : k;
    return input.order.Offset(
        {k_is_row ? k : index, Bits() == 4 ? column / 2 : column * (Bits() / 8)}, input.stride);
  }
  LOCKSTEP_DEVICE const char* Data() const { return input.data + batch * input.batch_stride; }

  // Without its scale.
  LOCKSTEP_DEVICE float Value(int index, int k) const {
    const char* const address = Data() + Offset(index, k);
    const uint32_t bits =
        Bits() == 16 ? ReadGlobal<uint16_t>(address) : uint32_t{ReadGlobal<uint8_t>(address)};
    return reproducible::Widen(type, {Bits() == 4 ? bits >> k % 2 * 4 : bits, 0, 0, 0})[0];
  }

  const GemmInput& input;
  const GemmScales& scales;
  DataType type;
  StepScaling scaling;
  bool k_is_row;
  int batch;
  int extent;  // m or n.
  int stored_k;
};

}  // namespace lockstep
