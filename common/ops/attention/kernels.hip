// Instantiates LOCKSTEP_TABLE, a part of a chip's kernel table. Compiled once for each part.
#include "common/runtime/per_chip.h"

#include LOCKSTEP_CHIP_KERNELS(attention_kernel.h)

namespace lockstep::LOCKSTEP_CHIP {

// NOLINTNEXTLINE(readability-identifier-naming): symbols, which users see in plans and profiles.
LOCKSTEP_TABLE(LOCKSTEP_DEFINE_ATTENTION_KERNEL)

}  // namespace lockstep::LOCKSTEP_CHIP
