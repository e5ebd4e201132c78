// Thin wrappers for the gfx950 instructions that kernels choose by hand.
#pragma once

#include <type_traits>

#include "common/data_type.h"
#include "common/kernel/builtins.h"
#include "common/kernel/gfx9.h"
#include "common/layout.h"
#include "gfx950/chip.h"

namespace lockstep::gfx950 {

using gfx9::Barrier;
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
  using Sums =
      Vector<std::conditional_t<kType == DataType::kI8, int, float>, kLayout.ResultRegisters()>;

  static LOCKSTEP_DEVICE Sums Multiply(Words<16> a, Words<16> b, Sums c) {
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

}  // namespace lockstep::gfx950
