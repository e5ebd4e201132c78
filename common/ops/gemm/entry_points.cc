// A chip's functions of this operator. Compiled once for each chip.
#include "common/ops/gemm/dispatch.h"
#include "common/runtime/arch.h"
#include "common/runtime/per_chip.h"

#include LOCKSTEP_CHIP_FILE(gemm.h)
#include LOCKSTEP_CHIP_KERNELS(gemm_config.h)
#include LOCKSTEP_CHIP_KERNELS(gemm_costs.h)
#include LOCKSTEP_CHIP_KERNELS(reproducible_gemm_config.h)
#include LOCKSTEP_CHIP_FILE(gemm_16_bit_code.h)
#include LOCKSTEP_CHIP_FILE(gemm_block_scaled_code.h)
#include LOCKSTEP_CHIP_FILE(gemm_narrow_code.h)
#include LOCKSTEP_CHIP_FILE(gemm_passes_code.h)
#include LOCKSTEP_CHIP_FILE(gemm_stream_code.h)
#include LOCKSTEP_CHIP_FILE(gemm_weight_only_code.h)
#include LOCKSTEP_CHIP_FILE(reproducible_gemm_code.h)

namespace lockstep {

GemmDispatcher& LOCKSTEP_CHIP::GetGemmDispatcher() {
  static constexpr GemmKernel kKernels[] = {
      LOCKSTEP_GEMM_16_BIT_KERNELS(LOCKSTEP_GEMM_TABLE_ROW)        //
      LOCKSTEP_GEMM_NARROW_KERNELS(LOCKSTEP_GEMM_TABLE_ROW)        //
      LOCKSTEP_GEMM_BLOCK_SCALED_KERNELS(LOCKSTEP_GEMM_TABLE_ROW)  //
      LOCKSTEP_GEMM_STREAM_KERNELS(LOCKSTEP_GEMM_TABLE_ROW)        //
      LOCKSTEP_GEMM_WEIGHT_ONLY_KERNELS(LOCKSTEP_GEMM_TABLE_ROW)   //
  };
  static auto* const dispatcher =
      new GemmDispatcher(LOCKSTEP_CHIP_ARCH, kKernels,
                         {Gemm16BitCode(), GemmNarrowCode(), GemmBlockScaledCode(),
                          GemmStreamCode(), GemmWeightOnlyCode()},
                         GemmPassesCode(), ReproducibleGemmCode(), kReproducibleGemm);
  return *dispatcher;
}

namespace {
GemmDispatcher& Dispatcher() { return LOCKSTEP_CHIP::GetGemmDispatcher(); }
}  // namespace

LOCKSTEP_DEFINE_ENTRY_POINTS(GEMM)

}  // namespace lockstep
