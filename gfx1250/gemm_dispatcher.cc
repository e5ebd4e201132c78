#include "gfx1250/gemm_dispatcher.h"

#include "common/arch.h"
#include "common/gemm_config.h"
#include "common/gemm_dispatch.h"
#include "gfx1250/gemm_block_scaled_code.h"
#include "gfx1250/gemm_code.h"
#include "gfx1250/gemm_config.h"
#include "gfx1250/gemm_narrow_code.h"
#include "gfx1250/reproducible_gemm_code.h"

namespace lockstep::gfx1250 {

GemmDispatcher& GetGemmDispatcher() {
  static constexpr GemmKernel kKernels[] = {LOCKSTEP_GFX1250_GEMM_KERNELS(LOCKSTEP_GEMM_TABLE_ROW)};
  static auto* const dispatcher = new GemmDispatcher(
      Arch::kGfx1250, kKernels, {GemmCode(), GemmNarrowCode(), GemmBlockScaledCode()},
      ReproducibleGemmCode());
  return *dispatcher;
}

}  // namespace lockstep::gfx1250
