// The whole operator's passes that have one source for all chips.
#include "common/data_type.h"
#include "common/ops/gdn/kernel/align.h"
#include "common/ops/gdn/kernel/chain.h"
#include "common/ops/gdn/kernel/factors.h"
#include "common/runtime/per_chip.h"

#include LOCKSTEP_CHIP_KERNELS(gdn_mma.h)

namespace lockstep::LOCKSTEP_CHIP {

// NOLINTBEGIN(readability-identifier-naming): symbols, which users see in plans and profiles.
LOCKSTEP_KERNEL(gdn::kAlignThreads) gdn_align(const gdn::AlignParams params) {
  gdn::AlignChunk<kXcds>(params);
}

LOCKSTEP_KERNEL(kWaveSize) gdn_factors_bf16(const gdn::WholeParams params) {
  gdn::FactorChunk<GdnMma, DataType::kBf16, kXcds>(params);
}
LOCKSTEP_KERNEL(kWaveSize) gdn_factors_f16(const gdn::WholeParams params) {
  gdn::FactorChunk<GdnMma, DataType::kF16, kXcds>(params);
}

LOCKSTEP_KERNEL(64 / gdn::kTile * kWaveSize) gdn_chain_64(const gdn::WholeParams params) {
  gdn::ChainSegments<GdnMma, 64, kXcds>(params, LdsBarrier);
}
LOCKSTEP_KERNEL(128 / gdn::kTile * kWaveSize) gdn_chain_128(const gdn::WholeParams params) {
  gdn::ChainSegments<GdnMma, 128, kXcds>(params, LdsBarrier);
}
LOCKSTEP_KERNEL(256 / gdn::kTile * kWaveSize) gdn_chain_256(const gdn::WholeParams params) {
  gdn::ChainSegments<GdnMma, 256, kXcds>(params, LdsBarrier);
}
// NOLINTEND(readability-identifier-naming)

}  // namespace lockstep::LOCKSTEP_CHIP
