// Thin wrappers for the gfx942 instructions that kernels choose by hand.
#pragma once

#include <cstdint>
#include <type_traits>

#include "common/data_type.h"
#include "common/device/buffer.h"
#include "common/device/builtins.h"
#include "common/device/fp8.h"
#include "common/device/gfx9.h"
#include "common/device/layout.h"
#include "gfx942/kernels/chip.h"

namespace lockstep::gfx942 {

using gfx9::Barrier;
using gfx9::LdsBarrier;
using gfx9::ReserveAllAgprs;
using gfx9::WaitLds;
using gfx9::WaitVmem;

// Zeros if the offset is out of range.
template <int kBytes>
LOCKSTEP_DEVICE Words<kBytes> LoadBuffer(const __amdgpu_buffer_rsrc_t& buffer, int offset) {
  if constexpr (kBytes == 16) {
    return __builtin_amdgcn_raw_buffer_load_b128(buffer, offset, 0, 0);
  } else if constexpr (kBytes == 8) {
    return __builtin_amdgcn_raw_buffer_load_b64(buffer, offset, 0, 0);
  } else {
    return BitCast<Words<4>>(__builtin_amdgcn_raw_buffer_load_b32(buffer, offset, 0, 0));
  }
}

// Lane l's dword lands at `destination` + 4 * l; zero if its offset is out of range.
struct LoadDwordToLds {
  LOCKSTEP_DEVICE void operator()(const __amdgpu_buffer_rsrc_t& buffer, int offset,
                                  LdsAddress destination) const {
    __builtin_amdgcn_raw_ptr_buffer_load_lds(buffer, LdsPointer<void>(destination), 4, offset, 0, 0,
                                             0);
  }
};

// Each byte of `selector` picks a byte: 0 to 3 from `low`, 4 to 7 from `high`.
LOCKSTEP_DEVICE uint32_t PickBytes(uint32_t low, uint32_t high, uint32_t selector) {
  return __builtin_amdgcn_perm(high, low, selector);
}

// Rounds two floats to bf16, to nearest even. The chip has no instruction for it, and a test for
// NaN would double the cost. The carry spoils only a NaN whose upper fraction bits are all ones and
// whose lower ones are not zero.
LOCKSTEP_DEVICE uint32_t NarrowToBf16Unchecked(float low, float high) {
  const auto rounded = [](float value) {
    const auto bits = BitCast<uint32_t>(value);
    return bits + 0x7FFF + (bits >> 16 & 1);
  };
  return PickBytes(rounded(low), rounded(high), 0x07060302);
}

// The MFMAs, which take 8 bytes of k from each lane.
template <DataType kType, int kExtent = 16>
struct Mfma {
  static_assert(kExtent == 16 || (kExtent == 32 && kType != DataType::kI8));
  static constexpr FragmentLayout kLayout = {.wave_size = kWaveSize, .extent = kExtent, .run = 4};
  static constexpr int kOperandBytes = 8;
  using Accumulator =
      Vector<std::conditional_t<kType == DataType::kI8, int, float>, kLayout.ResultRegisters()>;

  static LOCKSTEP_DEVICE Accumulator Multiply(Words<8> a, Words<8> b, Accumulator c) {
    if constexpr (kType == DataType::kF16 && kExtent == 32) {
      using In = Vector<_Float16, 4>;
      return __builtin_amdgcn_mfma_f32_32x32x8f16(BitCast<In>(a), BitCast<In>(b), c, 0, 0, 0);
    } else if constexpr (kType == DataType::kBf16 && kExtent == 32) {
      using In = Vector<short, 4>;
      return __builtin_amdgcn_mfma_f32_32x32x8bf16_1k(BitCast<In>(a), BitCast<In>(b), c, 0, 0, 0);
    } else if constexpr (kType == DataType::kF16) {
      using In = Vector<_Float16, 4>;
      return __builtin_amdgcn_mfma_f32_16x16x16f16(BitCast<In>(a), BitCast<In>(b), c, 0, 0, 0);
    } else if constexpr (kType == DataType::kBf16) {
      using In = Vector<short, 4>;
      return __builtin_amdgcn_mfma_f32_16x16x16bf16_1k(BitCast<In>(a), BitCast<In>(b), c, 0, 0, 0);
    } else if constexpr (kType == DataType::kF8E4M3Fnuz && kExtent == 32) {
      return __builtin_amdgcn_mfma_f32_32x32x16_fp8_fp8(BitCast<int64_t>(a), BitCast<int64_t>(b), c,
                                                        0, 0, 0);
    } else if constexpr (kType == DataType::kF8E4M3Fnuz) {
      return __builtin_amdgcn_mfma_f32_16x16x32_fp8_fp8(BitCast<int64_t>(a), BitCast<int64_t>(b), c,
                                                        0, 0, 0);
    } else {
      static_assert(kType == DataType::kI8);
      return __builtin_amdgcn_mfma_i32_16x16x32_i8(BitCast<int64_t>(a), BitCast<int64_t>(b), c, 0,
                                                   0, 0);
    }
  }
};

// Widens codes of kChipFp8 to f16 or bf16, which is exact.
template <DataType kType, int kCodes>
LOCKSTEP_DEVICE Words<2 * kCodes> WidenFp8(Registers<kCodes> codes) {
  Words<2 * kCodes> pairs;
  Unroll<kCodes / 2>([&](int i) {
    pairs[i] = CutPair<kType>(i % 2 == 0 ? __builtin_amdgcn_cvt_pk_f32_fp8(codes[i / 2], false)
                                         : __builtin_amdgcn_cvt_pk_f32_fp8(codes[i / 2], true));
  });
  return pairs;
}

// The rest moves values between lanes, all of which must be active.

// The values of two lanes that lie kDistance apart, this lane's first.
// The chip has no lane swap, so they pass through the LDS crossbar.
template <int kDistance>
LOCKSTEP_DEVICE Vector<float, 2> PairAcross(float value) {
  const int other =
      __builtin_amdgcn_ds_bpermute((LaneId<kWaveSize>() ^ kDistance) * 4, BitCast<int>(value));
  return {value, BitCast<float>(other)};
}

LOCKSTEP_DEVICE bool AnyLane(bool condition) { return __builtin_amdgcn_ballot_w64(condition) != 0; }

}  // namespace lockstep::gfx942
