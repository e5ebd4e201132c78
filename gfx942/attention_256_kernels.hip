#include "common/attention_config.h"
#include "gfx942/attention_config.h"
#include "gfx942/attention_kernel.h"

namespace lockstep::gfx942 {

LOCKSTEP_GFX942_ATTENTION_256(LOCKSTEP_DEFINE_ATTENTION_KERNEL)

}  // namespace lockstep::gfx942
