#include "common/kernel/attention_merge.h"

namespace lockstep::gfx942 {

LOCKSTEP_DEFINE_MERGE_KERNEL

}  // namespace lockstep::gfx942
