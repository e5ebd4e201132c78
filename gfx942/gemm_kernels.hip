#include "common/data_type.h"
#include "common/gemm_config.h"
#include "common/gemm_params.h"
#include "common/kernel/builtins.h"
#include "common/kernel/gemm_passes.h"
#include "gfx942/gemm_config.h"
#include "gfx942/gemm_kernel.h"

namespace lockstep::gfx942 {

LOCKSTEP_GFX942_GEMM_16_BIT(LOCKSTEP_DEFINE_GEMM_KERNEL)
LOCKSTEP_DEFINE_GEMM_PASSES

}  // namespace lockstep::gfx942
