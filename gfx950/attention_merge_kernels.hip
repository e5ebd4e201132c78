#include "common/kernel/attention_merge.h"

namespace lockstep::gfx950 {

LOCKSTEP_DEFINE_MERGE_KERNEL

}  // namespace lockstep::gfx950
