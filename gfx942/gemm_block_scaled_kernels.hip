#include "common/data_type.h"
#include "common/gemm_config.h"
#include "common/gemm_params.h"
#include "common/kernel/builtins.h"
#include "gfx942/gemm_config.h"
#include "gfx942/gemm_kernel.h"

namespace lockstep::gfx942 {

LOCKSTEP_GFX942_GEMM_BLOCK_SCALED(LOCKSTEP_DEFINE_GEMM_KERNEL)

}  // namespace lockstep::gfx942
