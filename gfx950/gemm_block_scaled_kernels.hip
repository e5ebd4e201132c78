#include "common/data_type.h"
#include "common/gemm_config.h"
#include "common/gemm_params.h"
#include "common/kernel/builtins.h"
#include "gfx950/gemm_config.h"
#include "gfx950/gemm_kernel.h"

namespace lockstep::gfx950 {

LOCKSTEP_GFX950_GEMM_BLOCK_SCALED(LOCKSTEP_DEFINE_GEMM_KERNEL)

}  // namespace lockstep::gfx950
