#include "common/attention_config.h"
#include "gfx950/attention_config.h"
#include "gfx950/attention_kernel.h"

namespace lockstep::gfx950 {

LOCKSTEP_GFX950_ATTENTION_256(LOCKSTEP_DEFINE_ATTENTION_KERNEL)

}  // namespace lockstep::gfx950
