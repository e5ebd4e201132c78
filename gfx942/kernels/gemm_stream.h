// What gfx942 brings to the streaming GEMM of common/ops/gemm/kernel/stream.h.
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
#include "gfx942/kernels/chip.h"
#include "gfx942/kernels/gemm_config.h"
#include "gfx942/kernels/gemm_mma.h"
#include "gfx942/kernels/isa.h"

namespace lockstep::gfx942 {

template <DataType kType>
struct Fp8Weights : ForeignFp8Weights<kType, kChipFp8> {
  static LOCKSTEP_DEVICE Words<32> Decode(Words<16> codes, uint32_t /*scale*/) {
    return WidenFp8<kType, 16>(codes);
  }
};

struct Mxfp4Weights : Mxfp4AsBf16 {
  static constexpr DataType kWidened = DataType::kBf16;
  static constexpr bool kEvenValuesFirst = true;
};

template <GemmConfig kConfig>
LOCKSTEP_DEVICE auto StreamMmaOf() {
  constexpr DataType kInput = kConfig.input;
  if constexpr (kConfig.weights == kInput) {
    return OneTypeMma<decltype(MmaOf<kConfig>())>();
  } else if constexpr (kConfig.weights == DataType::kF4E2M1x2) {
    return WeightOnlyMma<kInput, Mfma<DataType::kBf16>, Mxfp4Weights>();
  } else if constexpr (kConfig.weights == kChipFp8) {
    return WeightOnlyMma<kInput, Mfma<kInput>, Fp8Weights<kInput>>();
  } else {
    return WeightOnlyMma<kInput, Mfma<kInput>, ForeignFp8Weights<kInput, kConfig.weights>>();
  }
}

template <GemmConfig kConfig>
struct StreamChip {
  using Mma = decltype(StreamMmaOf<kConfig>());
  static constexpr int kXcds = gfx942::kXcds;

  static constexpr TileLayout FragmentInLds(int row_bytes) { return StreamedLayout(row_bytes); }
  static LOCKSTEP_DEVICE void LdsBarrier() { gfx942::LdsBarrier(); }
  static LOCKSTEP_DEVICE void Prepare() {
    if constexpr (kConfig.weights == DataType::kF4E2M1x2) {
      if (ThreadId() < kMxfp4TableBytes / kChunkBytes) Mxfp4AsBf16::WriteTable(ThreadId());
      LdsBarrier();
    }
  }
  static LOCKSTEP_DEVICE void EndStep() {}
};

template <GemmConfig kConfig>
LOCKSTEP_DEVICE void StreamGemmWorkgroup(const StreamParams& params) {
  StreamingWorkgroup<kConfig, StreamChip<kConfig>>(params);
}

}  // namespace lockstep::gfx942
