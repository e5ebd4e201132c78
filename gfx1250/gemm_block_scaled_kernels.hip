#include "common/data_type.h"
#include "common/gemm_config.h"
#include "common/gemm_params.h"
#include "common/kernel/builtins.h"
#include "gfx1250/gemm_config.h"
#include "gfx1250/gemm_kernel.h"

namespace lockstep::gfx1250 {

LOCKSTEP_GFX1250_GEMM_BLOCK_SCALED(LOCKSTEP_GFX1250_DEFINE_GEMM_KERNEL)

}  // namespace lockstep::gfx1250
