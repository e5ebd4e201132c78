// What gfx1250 brings to the streaming GEMM of common/ops/gemm/kernel/stream.h.
#pragma once

#include <cstdint>

#include "common/data_type.h"
#include "common/device/builtins.h"
#include "common/device/layout.h"
#include "common/ops/gemm/config.h"
#include "common/ops/gemm/kernel/mma.h"
#include "common/ops/gemm/kernel/stream.h"
#include "common/ops/gemm/kernel/stream_mma.h"
#include "common/ops/gemm/params.h"
#include "gfx1250/kernels/chip.h"
#include "gfx1250/kernels/gemm_config.h"
#include "gfx1250/kernels/gemm_mma.h"
#include "gfx1250/kernels/isa.h"

namespace lockstep::gfx1250 {

template <DataType kType>
struct Fp8Weights : ForeignFp8Weights<kType, kChipFp8> {
  static LOCKSTEP_DEVICE Words<32> Decode(Words<16> codes, uint32_t /*scale*/) {
    return WidenFp8<kType, 16>(codes);
  }
};

// The guide's pseudocode and its table disagree on which lane's scale, and which byte, a lane
// takes. So lanes that lie 16 apart share a block, and every byte holds its scale.
struct Mxfp4Weights {
  static constexpr DataType kWidened = DataType::kBf16;
  static constexpr int kBytes = 8;
  static constexpr bool kEvenValuesFirst = false;

  static LOCKSTEP_DEVICE Words<32> Decode(Words<8> codes, uint32_t scale_code) {
    const uint32_t scales = __builtin_amdgcn_perm(0, scale_code, 0);
    Words<32> pairs;
    Unroll<2>([&](int i) {
      const uint32_t eight = codes[i];
      auto wide = BitCast<Words<16>>(__builtin_amdgcn_cvt_scale_pk8_bf16_fp4(eight, scales, 0));
      // The guide forbids the result to overlap a source, which LLVM would allow.
      asm("" : "+v"(wide) : "v"(eight), "v"(scales));
      SetPart(pairs, i, wide);
    });
    return pairs;
  }
};

template <GemmConfig kConfig>
LOCKSTEP_DEVICE auto StreamMmaOf() {
  constexpr DataType kInput = kConfig.input;
  if constexpr (kConfig.weights == kInput) {
    return OneTypeMma<decltype(MmaOf<kConfig>())>();
  } else if constexpr (kConfig.weights == DataType::kF4E2M1x2) {
    return WeightOnlyMma<kInput, Wmma<DataType::kBf16>, Mxfp4Weights>();
  } else if constexpr (kConfig.weights == kChipFp8) {
    return WeightOnlyMma<kInput, Wmma<kInput>, Fp8Weights<kInput>>();
  } else {
    return WeightOnlyMma<kInput, Wmma<kInput>, ForeignFp8Weights<kInput, kConfig.weights>>();
  }
}

template <GemmConfig kConfig>
struct StreamChip {
  using Mma = decltype(StreamMmaOf<kConfig>());
  static constexpr int kXcds = gfx1250::kXcds;

  static constexpr TileLayout FragmentInLds(int row_bytes) { return StreamedLayout(row_bytes); }
  static LOCKSTEP_DEVICE void LdsBarrier() { gfx1250::LdsBarrier(); }
  static LOCKSTEP_DEVICE void Prepare() {}
  static LOCKSTEP_DEVICE void EndStep() { SpaceBranchesFromWmma(); }
};

template <GemmConfig kConfig>
LOCKSTEP_DEVICE void StreamGemmWorkgroup(const StreamParams& params) {
  StreamingWorkgroup<kConfig, StreamChip<kConfig>>(params);
}

}  // namespace lockstep::gfx1250
