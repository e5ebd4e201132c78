// Instantiates LOCKSTEP_TABLE, a part of a chip's kernel table. Compiled once for each part.
#include "common/runtime/per_chip.h"

#include LOCKSTEP_CHIP_KERNELS(gemm_kernel.h)

namespace lockstep::LOCKSTEP_CHIP {

LOCKSTEP_TABLE(LOCKSTEP_DEFINE_GEMM_KERNEL)

}  // namespace lockstep::LOCKSTEP_CHIP
