// Instantiates LOCKSTEP_TABLE, a chip's table of the kernels that run along the chunks.
#include "common/runtime/per_chip.h"

#include LOCKSTEP_CHIP_KERNELS(gdn_kernel.h)

namespace lockstep::LOCKSTEP_CHIP {

// NOLINTNEXTLINE(readability-identifier-naming): symbols, which users see in plans and profiles.
LOCKSTEP_TABLE(LOCKSTEP_DEFINE_GDN_KERNEL)

}  // namespace lockstep::LOCKSTEP_CHIP
