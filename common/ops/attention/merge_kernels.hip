#include "common/ops/attention/kernel/merge.h"

namespace lockstep {

// NOLINTBEGIN(readability-identifier-naming): symbols, which users see in plans and profiles.
LOCKSTEP_KERNEL(kMergeThreads) merge_attention(MergeParams params) {
  MergeAttentionThread<FastMergeMath>(params);
}
// NOLINTEND(readability-identifier-naming)

}  // namespace lockstep
