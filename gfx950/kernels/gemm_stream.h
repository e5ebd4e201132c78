// What gfx950 brings to the streaming GEMM of common/ops/gemm/kernel/stream.h.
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
#include "gfx950/kernels/chip.h"
#include "gfx950/kernels/gemm_config.h"
#include "gfx950/kernels/gemm_mma.h"
#include "gfx950/kernels/isa.h"

namespace lockstep::gfx950 {

template <DataType kType>
struct Fp8Weights : ForeignFp8Weights<kType, kChipFp8> {
  static LOCKSTEP_DEVICE Words<32> Decode(Words<16> codes, uint32_t /*scale*/) {
    return WidenFp8<kType, 16>(codes);
  }
};

// A lane's chunk is one block.
struct Mxfp4Weights {
  static constexpr DataType kWidened = DataType::kBf16;
  static constexpr int kBytes = 16;
  static constexpr bool kEvenValuesFirst = false;

  static LOCKSTEP_DEVICE Words<64> Decode(Words<16> codes, uint32_t scale_code) {
    const auto scale = BitCast<float>(scale_code << 23);  // Only its exponent is read.
    Words<64> pairs;
    Unroll<4>([&](int i) {
      SetPart(pairs, i,
              Words<16>{Widen<0>(codes[i], scale), Widen<1>(codes[i], scale),
                        Widen<2>(codes[i], scale), Widen<3>(codes[i], scale)});
    });
    return pairs;
  }

 private:
  template <int kByte>
  static LOCKSTEP_DEVICE uint32_t Widen(uint32_t codes, float scale) {
    return BitCast<uint32_t>(__builtin_amdgcn_cvt_scalef32_pk_bf16_fp4(codes, scale, kByte));
  }
};

template <GemmConfig kConfig>
LOCKSTEP_DEVICE auto StreamMmaOf() {
  constexpr DataType kInput = kConfig.input;
  if constexpr (kConfig.weights == kInput) {
    return OneTypeMma<decltype(MmaOf<kConfig>())>();
  } else if constexpr (kConfig.weights == DataType::kF4E2M1x2) {
    return WeightOnlyMma<kInput, Mfma<DataType::kBf16, 16>, Mxfp4Weights>();
  } else if constexpr (kConfig.weights == kChipFp8) {
    return WeightOnlyMma<kInput, Mfma<kInput, 16>, Fp8Weights<kInput>>();
  } else {
    return WeightOnlyMma<kInput, Mfma<kInput, 16>, ForeignFp8Weights<kInput, kConfig.weights>>();
  }
}

template <GemmConfig kConfig>
struct StreamChip {
  using Mma = decltype(StreamMmaOf<kConfig>());
  static constexpr int kXcds = gfx950::kXcds;

  static constexpr TileLayout FragmentInLds(int row_bytes) { return StreamedLayout(row_bytes); }
  static LOCKSTEP_DEVICE void LdsBarrier() { gfx950::LdsBarrier(); }
  static LOCKSTEP_DEVICE void Prepare() {}
  static LOCKSTEP_DEVICE void EndStep() {}
};

template <GemmConfig kConfig>
LOCKSTEP_DEVICE void StreamGemmWorkgroup(const StreamParams& params) {
  StreamingWorkgroup<kConfig, StreamChip<kConfig>>(params);
}

}  // namespace lockstep::gfx950
