// How gfx950 multiplies each input type.
#pragma once

#include "common/data_type.h"
#include "common/device/builtins.h"
#include "common/device/layout.h"
#include "common/ops/gemm/config.h"
#include "common/ops/gemm/kernel/mma.h"
#include "gfx950/kernels/isa.h"

namespace lockstep::gfx950 {

template <GemmConfig kConfig>
LOCKSTEP_DEVICE auto MmaOf() {
  if constexpr (kConfig.scaling == StepScaling::kMx) {
    return MxMma<ScaledMfma<kConfig.input, kConfig.instruction.m>>();
  } else if constexpr (kConfig.input == DataType::kF8E4M3Fnuz) {
    return DecodingMma<Mfma<DataType::kF16, 16>, FnuzAsF16<kChunkBytes>>();
  } else if constexpr (SizeOf(kConfig.input) == 1 &&
                       kConfig.instruction == MatrixShape{16, 16, 32}) {
    return PlainMma<ShallowMfma<kConfig.input>>();
  } else if constexpr (kConfig.input == DataType::kF8E4M3) {
    return PlainMma<ScaledMfma<kConfig.input, kConfig.instruction.m>>();
  } else {
    return PlainMma<Mfma<kConfig.input, kConfig.instruction.m>>();
  }
}

}  // namespace lockstep::gfx950
