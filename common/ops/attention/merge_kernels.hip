#include "common/ops/attention/kernel/merge.h"
#include "common/ops/attention/kernel/merge_slots.h"
#include "common/runtime/per_chip.h"

#include LOCKSTEP_CHIP_KERNELS(chip.h)

namespace lockstep {

// NOLINTBEGIN(readability-identifier-naming): symbols, which users see in plans and profiles.
LOCKSTEP_KERNEL(kMergeThreads) merge_attention(MergeParams params) {
  MergeAttentionThread<FastMergeMath>(params);
}
LOCKSTEP_KERNEL(LOCKSTEP_CHIP::kWaveSize) merge_attention_slots(MergeSlotsParams params) {
  MergeSlotsWave<LOCKSTEP_CHIP::kWaveSize>(params);
}
// NOLINTEND(readability-identifier-naming)

}  // namespace lockstep
