#include "common/kernel/attention_merge.h"

namespace lockstep::gfx950 {

LOCKSTEP_KERNEL(kMergeThreads) merge_attention(MergeParams params) { MergeAttentionThread(params); }

}  // namespace lockstep::gfx950
