// Thin wrappers for the gfx1250 instructions that kernels choose by hand.
#pragma once

#include <cstdint>
#include <type_traits>

#include "common/data_type.h"
#include "common/device/buffer.h"
#include "common/device/builtins.h"
#include "common/device/layout.h"
#include "gfx1250/kernels/chip.h"

namespace lockstep::gfx1250 {

// Tensor DMA, per-lane async loads and LDS accesses are counted apart, and no wait covers another
// kind. These two wait until at most kPending of this wave's instructions are unfinished.
template <int kPending>
LOCKSTEP_DEVICE void WaitTensor() {
  __builtin_amdgcn_s_wait_tensorcnt(Min(kPending, 63));
  CompilerFence();
}

template <int kPending>
LOCKSTEP_DEVICE void WaitAsync() {
  __builtin_amdgcn_s_wait_asynccnt(Min(kPending, 63));
  CompilerFence();
}

// clang has no builtin for it.
__attribute__((device)) void WaitDsCount(int16_t pending) __asm("llvm.amdgcn.s.wait.dscnt");

// Waits for all of this wave's LDS reads and writes. The fence's own wait is not enough: clang 23
// drops it at the head of a loop if only a later pass has reads pending.
LOCKSTEP_DEVICE void WaitLds() {
  __builtin_amdgcn_fence(__ATOMIC_RELEASE, "workgroup", "local");
  WaitDsCount(0);
}

// The two halves of a barrier, which waits for no memory access. Work may sit between them.
LOCKSTEP_DEVICE void SignalBarrier() {
  CompilerFence();
  __builtin_amdgcn_s_barrier_signal(-1);
}

LOCKSTEP_DEVICE void WaitBarrier() {
  __builtin_amdgcn_s_barrier_wait(-1);
  CompilerFence();
}

LOCKSTEP_DEVICE void Barrier() {
  SignalBarrier();
  WaitBarrier();
}

// Waits for this wave's LDS accesses, and then for the other waves.
LOCKSTEP_DEVICE void LdsBarrier() {
  WaitLds();
  Barrier();
}

// LLVM counts a copy to LDS among the vector instructions that must follow a WMMA, and the ISA
// guide does not. Call this before such a copy if a WMMA may be near.
LOCKSTEP_DEVICE void SpaceCopyFromWmma() { asm volatile("v_nop"); }

// The first two groups of a tensor DMA descriptor, which describe up to two dimensions.
LOCKSTEP_DEVICE void TensorLoadToLds(Words<16> group0, Words<32> group1) {
  using Four = Vector<int, 4>;
  using Eight = Vector<int, 8>;
  __builtin_amdgcn_tensor_load_to_lds(group0, BitCast<Eight>(group1), Four{}, Four{}, Eight{}, 0);
}

// Each lane copies kBytes to an LDS address of its own. There is no range check. kOffset moves
// both addresses.
template <int kBytes, int kOffset = 0>
LOCKSTEP_DEVICE void AsyncLoadToLds(const char* source, LdsAddress destination) {
  if constexpr (kBytes == 16) {
    using Chunk = Vector<int, 4>;
    __builtin_amdgcn_global_load_async_to_lds_b128(GlobalPointer<Chunk>(source),
                                                   LdsPointer<Chunk>(destination), kOffset, 0);
  } else {
    static_assert(kBytes == 4);
    __builtin_amdgcn_global_load_async_to_lds_b32(GlobalPointer<int>(source),
                                                  LdsPointer<int>(destination), kOffset, 0);
  }
}

// Eight lanes each read a row of eight elements, and each receives a column. For 16-bit elements
// they are adjacent lanes. For 8-bit ones, lanes 0-3 and 8-11 read for lanes 0-7, and lanes 4-7
// and 12-15 for lanes 8-15. All lanes must be active.
template <int kElementBytes>
LOCKSTEP_DEVICE Words<8 * kElementBytes> ReadLdsTransposed(LdsAddress address) {
  if constexpr (kElementBytes == 2) {
    return BitCast<Words<16>>(
        __builtin_amdgcn_ds_load_tr16_b128_v8i16(LdsPointer<Vector<short, 8>>(address)));
  } else {
    return BitCast<Words<8>>(
        __builtin_amdgcn_ds_load_tr8_b64_v2i32(LdsPointer<Vector<int, 2>>(address)));
  }
}

// The 16x16 WMMAs, which take 32 bytes of k from each lane.
template <DataType kType>
struct Wmma {
  static constexpr FragmentLayout kLayout = kWmmaLayout;
  static constexpr int kOperandBytes = 32;
  using Accumulator = Vector<std::conditional_t<kType == DataType::kI8, int, float>, 8>;

  static LOCKSTEP_DEVICE Accumulator Multiply(Words<32> a, Words<32> b, Accumulator c) {
    if constexpr (kType == DataType::kF16) {
      using In = Vector<_Float16, 16>;
      return __builtin_amdgcn_wmma_f32_16x16x32_f16(false, BitCast<In>(a), false, BitCast<In>(b), 0,
                                                    c, false, false);
    } else if constexpr (kType == DataType::kBf16) {
      using In = Vector<__bf16, 16>;
      return __builtin_amdgcn_wmma_f32_16x16x32_bf16(false, BitCast<In>(a), false, BitCast<In>(b),
                                                     0, c, false, false);
    } else if constexpr (kType == DataType::kF8E4M3) {
      using In = Vector<int, 8>;
      return __builtin_amdgcn_wmma_f32_16x16x64_fp8_fp8(BitCast<In>(a), BitCast<In>(b), 0, c, false,
                                                        false);
    } else {
      static_assert(kType == DataType::kI8);
      using In = Vector<int, 8>;
      return __builtin_amdgcn_wmma_i32_16x16x64_iu8(
          /*signed=*/true, BitCast<In>(a), /*signed=*/true, BitCast<In>(b), c, false, false);
    }
  }
};

// The 16x16x128 WMMAs for e4m3 and e2m1. Lanes 0 to 15 give the e8m0 codes of four blocks each.
template <DataType kType>
struct DeepWmma {
  static_assert(kType == DataType::kF8E4M3 || kType == DataType::kF4E2M1x2);
  static constexpr FragmentLayout kLayout = kWmmaLayout;
  static constexpr int kOperandBytes = kType == DataType::kF8E4M3 ? 64 : 32;
  static constexpr int kScaleBytes = 4;
  using Accumulator = Vector<float, 8>;
  using In = Words<kOperandBytes>;

  static LOCKSTEP_DEVICE Accumulator Multiply(In a, uint32_t a_scales, In b, uint32_t b_scales,
                                              Accumulator c) {
    constexpr int kFormat = kType == DataType::kF8E4M3 ? 0 : 4;
    return __builtin_amdgcn_wmma_scale_f32_16x16x128_f8f6f4(
        kFormat, Wide(a), kFormat, Wide(b), 0, c, 0, 0, a_scales, 0, 0, b_scales, false, false);
  }
  static LOCKSTEP_DEVICE Accumulator Multiply(In a, In b, Accumulator c)
    requires(kType == DataType::kF8E4M3)
  {
    return __builtin_amdgcn_wmma_f32_16x16x128_fp8_fp8(Wide(a), Wide(b), 0, c, false, false);
  }

 private:
  static LOCKSTEP_DEVICE Vector<int, 16> Wide(In operand) {
    Vector<int, 16> wide = {};
    SetPart(wide, 0, operand);
    return wide;
  }
};

// Widens codes of kChipFp8 to f16 or bf16, which is exact.
template <DataType kType, int kCodes>
LOCKSTEP_DEVICE Words<2 * kCodes> WidenFp8(Registers<kCodes> codes) {
  Words<2 * kCodes> pairs;
  constexpr uint32_t kUnscaled = 0x7F7F7F7F;
  Unroll<CeilDiv(kCodes, 8)>([&](int i) {
    const Words<8> eight = {codes[2 * i], codes[kCodes < 8 ? 0 : 2 * i + 1]};
    auto wide =
        kType == DataType::kF16
            ? BitCast<Words<16>>(__builtin_amdgcn_cvt_scale_pk8_f16_fp8(eight, kUnscaled, 0))
            : BitCast<Words<16>>(__builtin_amdgcn_cvt_scale_pk8_bf16_fp8(eight, kUnscaled, 0));
    // The guide forbids the result to overlap the source, which LLVM would allow.
    asm("" : "+v"(wide) : "v"(eight));
    SetPart(pairs, i, Part<2 * Min(kCodes, 8)>(wide, 0));
  });
  return pairs;
}

// The rest moves values between lanes, all of which must be active.

// Of two lanes that lie 16 apart, the lower receives both their `first`, and the upper both their
// `second`, in the order of the lanes.
LOCKSTEP_DEVICE Words<8> SwapHalves(uint32_t first, uint32_t second) {
  return __builtin_amdgcn_permlane16_swap(first, second, false, false);
}

// The values of two lanes that lie 16 apart.
LOCKSTEP_DEVICE Vector<float, 2> PairAcrossHalves(float value) {
  const auto bits = BitCast<uint32_t>(value);
  return BitCast<Vector<float, 2>>(SwapHalves(bits, bits));
}

LOCKSTEP_DEVICE bool AnyLane(bool condition) { return __builtin_amdgcn_ballot_w32(condition) != 0; }

}  // namespace lockstep::gfx1250
