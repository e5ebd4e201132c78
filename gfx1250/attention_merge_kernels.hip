#include "common/kernel/attention_merge.h"

namespace lockstep::gfx1250 {

LOCKSTEP_KERNEL(kMergeThreads) merge_attention(MergeParams params) { MergeAttentionThread(params); }

}  // namespace lockstep::gfx1250
