// Between e4m3 and the 16-bit operands of matrix instructions, which hold every e4m3 value.
#pragma once

#include <cstdint>

#include "common/data_type.h"
#include "common/device/buffer.h"
#include "common/device/builtins.h"
#include "common/device/number_formats.h"

namespace lockstep {

// For floats that the type holds exactly.
template <DataType kType>
LOCKSTEP_DEVICE uint32_t CutPair(Vector<float, 2> values) {
  if constexpr (kType == DataType::kF16) {
    return BitCast<uint32_t>(__builtin_amdgcn_cvt_pkrtz(values[0], values[1]));
  } else {
    const auto bits = BitCast<Words<8>>(values);
    return __builtin_amdgcn_perm(bits[1], bits[0], 0x07060302);
  }
}

// Either format, on any chip. With its sign moved up a bit, a code reads as a smaller f16.
template <DataType kType, int kCodes>
LOCKSTEP_DEVICE Words<2 * kCodes> WidenAnyE4m3(Registers<kCodes> codes, DataType format) {
  const bool fnuz = format == DataType::kF8E4M3Fnuz;
  using Halves = Vector<_Float16, 2>;
  Words<2 * kCodes> pairs;
  Unroll<kCodes / 2>([&](int i) {
    const uint32_t two =
        __builtin_amdgcn_perm(0, codes[i / 2], i % 2 == 0 ? 0x010C000C : 0x030C020C);
    // Only a NaN has no bit left to carry into the sign.
    const uint32_t others = fnuz ? two ^ 0x80008000 : ~two & 0x7F007F00;
    const uint32_t nans = ~((others >> 1) + 0x7FFF7FFF) & 0x80008000;
    const uint32_t small = (two & 0x80008000) | (two >> 1 & 0x3F803F80) | (nans - (nans >> 6));
    const Halves values = BitCast<Halves>(small) * static_cast<_Float16>(fnuz ? 128 : 256);
    pairs[i] = kType == DataType::kF16
                   ? BitCast<uint32_t>(values)
                   : CutPair<kType>(__builtin_convertvector(values, Vector<float, 2>));
  });
  return pairs;
}

// Four floats in kChipFp8, the chip's own format, as E4m3FromFloat() gives them. None may be NaN.
template <DataType kChipFp8>
LOCKSTEP_DEVICE uint32_t NarrowToChipFp8(Vector<float, 4> values) {
  const auto held = [&](int i) {
    return __builtin_amdgcn_fmed3f(values[i], -LargestE4m3(kChipFp8), LargestE4m3(kChipFp8));
  };
  const int low = __builtin_amdgcn_cvt_pk_fp8_f32(held(0), held(1), 0, false);
  return __builtin_amdgcn_cvt_pk_fp8_f32(held(2), held(3), low, true);
}

template <int kCount>
LOCKSTEP_DEVICE Words<kCount> NarrowToAnyE4m3(Vector<float, kCount> values, DataType format) {
  Words<kCount> codes = {};
  Unroll<kCount>([&](int i) { codes[i / 4] |= E4m3FromFloat(format, values[i]) << i % 4 * 8; });
  return codes;
}

}  // namespace lockstep
