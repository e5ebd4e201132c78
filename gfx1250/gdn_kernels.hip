#include "common/gdn_config.h"
#include "common/kernel/builtins.h"
#include "common/kernel/gdn_factors.h"
#include "gfx1250/gdn_config.h"
#include "gfx1250/gdn_kernel.h"
#include "gfx1250/gdn_matrix.h"

namespace lockstep::gfx1250 {

LOCKSTEP_DEFINE_GDN_HELPER_KERNELS(GdnMatrix)
LOCKSTEP_GFX1250_GDN_KERNELS(LOCKSTEP_DEFINE_GDN_KERNEL)

}  // namespace lockstep::gfx1250
