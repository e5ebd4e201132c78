// Instantiates LOCKSTEP_TABLE, a part of a chip's streaming kernels. Compiled once for each part.
#include "common/runtime/per_chip.h"

#include LOCKSTEP_CHIP_KERNELS(gemm_stream.h)

namespace lockstep::LOCKSTEP_CHIP {

LOCKSTEP_TABLE(LOCKSTEP_DEFINE_STREAM_KERNEL)

}  // namespace lockstep::LOCKSTEP_CHIP
