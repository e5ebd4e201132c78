#include "common/gdn_config.h"
#include "common/kernel/builtins.h"
#include "common/kernel/gdn_factors.h"
#include "gfx942/gdn_config.h"
#include "gfx942/gdn_kernel.h"
#include "gfx942/gdn_matrix.h"

namespace lockstep::gfx942 {

LOCKSTEP_DEFINE_GDN_HELPER_KERNELS(GdnMatrix)
LOCKSTEP_GFX942_GDN_KERNELS(LOCKSTEP_DEFINE_GDN_KERNEL)

}  // namespace lockstep::gfx942
