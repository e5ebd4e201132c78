#include "common/kernel/attention_merge.h"

namespace lockstep::gfx1250 {

LOCKSTEP_DEFINE_MERGE_KERNEL

}  // namespace lockstep::gfx1250
