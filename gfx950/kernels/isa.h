// Thin wrappers for the gfx950 instructions that kernels choose by hand.
#pragma once

#include <cstdint>
#include <type_traits>

#include "common/data_type.h"
#include "common/device/buffer.h"
#include "common/device/builtins.h"
#include "common/device/gfx9.h"
#include "common/device/layout.h"
#include "gfx950/kernels/chip.h"

namespace lockstep::gfx950 {

using gfx9::Barrier;
using gfx9::LdsBarrier;
using gfx9::ReserveAllAgprs;
using gfx9::WaitLds;
using gfx9::WaitVmem;

// Lane l's bytes land at `destination` + l * kBytes; zeros if its offset is out of range.
template <int kBytes>
struct LoadToLds {
  static_assert(kBytes == 4 || kBytes == 16);
  LOCKSTEP_DEVICE void operator()(const __amdgpu_buffer_rsrc_t& buffer, int offset,
                                  LdsAddress destination) const {
    InLds<void>* const lds = LdsPointer<void>(destination);
    if constexpr (kBytes == 16) {
      __builtin_amdgcn_raw_ptr_buffer_load_lds(buffer, lds, 16, offset, 0, 0, 0);
    } else {
      __builtin_amdgcn_raw_ptr_buffer_load_lds(buffer, lds, 4, offset, 0, 0, 0);
    }
  }
};

// The same for a dword from any address, with no range check.
LOCKSTEP_DEVICE void LoadGlobalDwordToLds(const char* source, LdsAddress destination) {
  __builtin_amdgcn_global_load_lds(GlobalPointer<void>(source), LdsPointer<void>(destination), 4, 0,
                                   0);
}

// Restrict serves the same purpose as in ReadWithoutImplicitWait().
LOCKSTEP_DEVICE Words<8> ReadTransposed16(InLds<Vector<short, 4>>* __restrict block) {
  return BitCast<Words<8>>(__builtin_amdgcn_ds_read_tr16_b64_v4i16(block));
}
LOCKSTEP_DEVICE Words<8> ReadTransposed8(InLds<Vector<int, 2>>* __restrict block) {
  return BitCast<Words<8>>(__builtin_amdgcn_ds_read_tr8_b64_v2i32(block));
}

// Each 16 lanes read a block of 16 columns, 8 bytes a lane in row-major order. Lane i of them
// receives column i: four 16-bit elements or eight 8-bit ones. All lanes must be active.
template <int kElementBytes>
LOCKSTEP_DEVICE Words<8> ReadLdsTransposed(LdsAddress address) {
  return kElementBytes == 2 ? ReadTransposed16(LdsPointer<Vector<short, 4>>(address))
                            : ReadTransposed8(LdsPointer<Vector<int, 2>>(address));
}

// The double-depth MFMAs, which take 16 bytes of k from each lane.
template <DataType kType, int kExtent>
struct Mfma {
  static_assert(kExtent == 16 || kExtent == 32);
  static constexpr FragmentLayout kLayout = MfmaLayout(kExtent);
  static constexpr int kOperandBytes = 16;
  using Accumulator =
      Vector<std::conditional_t<kType == DataType::kI8, int, float>, kLayout.ResultRegisters()>;

  static LOCKSTEP_DEVICE Accumulator Multiply(Words<16> a, Words<16> b, Accumulator c) {
    if constexpr (kType == DataType::kF16 && kExtent == 32) {
      using In = Vector<_Float16, 8>;
      return __builtin_amdgcn_mfma_f32_32x32x16_f16(BitCast<In>(a), BitCast<In>(b), c, 0, 0, 0);
    } else if constexpr (kType == DataType::kBf16 && kExtent == 32) {
      using In = Vector<__bf16, 8>;
      return __builtin_amdgcn_mfma_f32_32x32x16_bf16(BitCast<In>(a), BitCast<In>(b), c, 0, 0, 0);
    } else if constexpr (kType == DataType::kF16) {
      using In = Vector<_Float16, 8>;
      return __builtin_amdgcn_mfma_f32_16x16x32_f16(BitCast<In>(a), BitCast<In>(b), c, 0, 0, 0);
    } else if constexpr (kType == DataType::kBf16) {
      using In = Vector<__bf16, 8>;
      return __builtin_amdgcn_mfma_f32_16x16x32_bf16(BitCast<In>(a), BitCast<In>(b), c, 0, 0, 0);
    } else if constexpr (kExtent == 16) {
      using In = Vector<int, 4>;
      return __builtin_amdgcn_mfma_i32_16x16x64_i8(BitCast<In>(a), BitCast<In>(b), c, 0, 0, 0);
    } else {
      using In = Vector<int, 4>;
      return __builtin_amdgcn_mfma_i32_32x32x32_i8(BitCast<In>(a), BitCast<In>(b), c, 0, 0, 0);
    }
  }
};

// The 8-bit 16x16x32 MFMAs that this chip inherits, at half its rate. Their fp8 is OCP here.
template <DataType kType>
struct ShallowMfma {
  static constexpr FragmentLayout kLayout = MfmaLayout(16);
  static constexpr int kOperandBytes = 8;
  using Accumulator = Mfma<kType, 16>::Accumulator;

  static LOCKSTEP_DEVICE Accumulator Multiply(Words<8> a, Words<8> b, Accumulator c) {
    const auto x = BitCast<int64_t>(a);
    const auto y = BitCast<int64_t>(b);
    if constexpr (kType == DataType::kI8) {
      return __builtin_amdgcn_mfma_i32_16x16x32_i8(x, y, c, 0, 0, 0);
    } else {
      static_assert(kType == DataType::kF8E4M3);
      return __builtin_amdgcn_mfma_f32_16x16x32_fp8_fp8(x, y, c, 0, 0, 0);
    }
  }
};

// The 32x32x64 and 16x16x128 MFMAs for e4m3 and e2m1. A lane's scale is the e8m0 code of its
// group's block.
template <DataType kType, int kExtent = 32>
struct ScaledMfma {
  static_assert(kType == DataType::kF8E4M3 || kType == DataType::kF4E2M1x2);
  static constexpr FragmentLayout kLayout = MfmaLayout(kExtent);
  static constexpr int kOperandBytes = kType == DataType::kF8E4M3 ? 32 : 16;
  static constexpr int kScaleBytes = 1;
  using Accumulator = Vector<float, kLayout.ResultRegisters()>;
  using In = Words<kOperandBytes>;

  template <int kScaleByte = 0>
  static LOCKSTEP_DEVICE Accumulator Multiply(In a, uint32_t a_scale, In b, uint32_t b_scale,
                                              Accumulator c) {
    constexpr int kFormat = kType == DataType::kF8E4M3 ? 0 : 4;
    Vector<int, 8> wide_a = {};
    Vector<int, 8> wide_b = {};
    SetPart(wide_a, 0, a);
    SetPart(wide_b, 0, b);
    if constexpr (kExtent == 16) {
      return __builtin_amdgcn_mfma_scale_f32_16x16x128_f8f6f4(
          wide_a, wide_b, c, kFormat, kFormat, kScaleByte, a_scale, kScaleByte, b_scale);
    } else {
      return __builtin_amdgcn_mfma_scale_f32_32x32x64_f8f6f4(
          wide_a, wide_b, c, kFormat, kFormat, kScaleByte, a_scale, kScaleByte, b_scale);
    }
  }
  // Two constant zeros select the instruction without scales.
  static LOCKSTEP_DEVICE Accumulator Multiply(In a, In b, Accumulator c) {
    return Multiply(a, 0, b, 0, c);
  }
};

// Widens codes of kChipFp8 to f16 or bf16, which is exact.
template <DataType kType, int kCodes>
LOCKSTEP_DEVICE Words<2 * kCodes> WidenFp8(Registers<kCodes> codes) {
  Words<2 * kCodes> pairs;
  const auto widen = [&]<bool kHigh>(uint32_t four) {
    return kType == DataType::kF16
               ? BitCast<uint32_t>(__builtin_amdgcn_cvt_scalef32_pk_f16_fp8(four, 1, kHigh))
               : BitCast<uint32_t>(__builtin_amdgcn_cvt_scalef32_pk_bf16_fp8(four, 1, kHigh));
  };
  Unroll<kCodes / 2>([&](int i) {
    pairs[i] = i % 2 == 0 ? widen.template operator()<false>(codes[i / 2])
                          : widen.template operator()<true>(codes[i / 2]);
  });
  return pairs;
}

// The rest moves values between lanes, all of which must be active.

// Of two lanes that lie kDistance apart, the lower receives both their `first`, and the upper both
// their `second`, in the order of the lanes.
template <int kDistance>
LOCKSTEP_DEVICE Words<8> SwapAcross(uint32_t first, uint32_t second) {
  static_assert(kDistance == 16 || kDistance == 32);
  return kDistance == 16 ? __builtin_amdgcn_permlane16_swap(first, second, false, false)
                         : __builtin_amdgcn_permlane32_swap(first, second, false, false);
}

// The values of two lanes that lie kDistance apart.
template <int kDistance>
LOCKSTEP_DEVICE Vector<float, 2> PairAcross(float value) {
  const auto bits = BitCast<uint32_t>(value);
  return BitCast<Vector<float, 2>>(SwapAcross<kDistance>(bits, bits));
}

LOCKSTEP_DEVICE bool AnyLane(bool condition) { return __builtin_amdgcn_ballot_w64(condition) != 0; }

}  // namespace lockstep::gfx950
