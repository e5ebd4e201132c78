#include "common/gdn_config.h"
#include "common/kernel/builtins.h"
#include "common/kernel/gdn_factors.h"
#include "gfx950/gdn_config.h"
#include "gfx950/gdn_kernel.h"
#include "gfx950/gdn_matrix.h"

namespace lockstep::gfx950 {

LOCKSTEP_DEFINE_GDN_HELPER_KERNELS(GdnMatrix)
LOCKSTEP_GFX950_GDN_KERNELS(LOCKSTEP_DEFINE_GDN_KERNEL)

}  // namespace lockstep::gfx950
