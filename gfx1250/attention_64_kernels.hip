#include "common/attention_config.h"
#include "gfx1250/attention_config.h"
#include "gfx1250/attention_kernel.h"

namespace lockstep::gfx1250 {

LOCKSTEP_GFX1250_ATTENTION_64(LOCKSTEP_DEFINE_ATTENTION_KERNEL)

}  // namespace lockstep::gfx1250
