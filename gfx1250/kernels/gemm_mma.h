// How gfx1250 multiplies each input type.
#pragma once

#include "common/data_type.h"
#include "common/device/builtins.h"
#include "common/device/layout.h"
#include "common/ops/gemm/config.h"
#include "common/ops/gemm/kernel/mma.h"
#include "gfx1250/kernels/isa.h"

namespace lockstep::gfx1250 {

template <GemmConfig kConfig>
LOCKSTEP_DEVICE auto MmaOf() {
  if constexpr (kConfig.scaling == StepScaling::kMx) {
    return MxMma<DeepWmma<kConfig.input>>();
  } else if constexpr (kConfig.input == DataType::kF8E4M3Fnuz) {
    return DecodingMma<Wmma<DataType::kF16>, FnuzAsF16<2 * kChunkBytes>>();
  } else if constexpr (kConfig.scaling == StepScaling::kBlock) {
    return PlainMma<DeepWmma<kConfig.input>>();
  } else {
    return PlainMma<Wmma<kConfig.input>>();
  }
}

// Where several branches follow a WMMA, clang 23 can miss a path on which too few vector
// instructions lie between it and the reuse of its registers.
LOCKSTEP_DEVICE void SpaceBranchesFromWmma() {
  SchedBarrier();
  asm volatile(".rept 8\n v_nop\n .endr");  // What the longest WMMA needs.
  SchedBarrier();
}

}  // namespace lockstep::gfx1250
