// Instantiates LOCKSTEP_TABLE, a chip's kernel table, and the passes that need no state.
#include "common/ops/gdn/kernel/factors.h"
#include "common/runtime/per_chip.h"

#include LOCKSTEP_CHIP_KERNELS(gdn_kernel.h)
#include LOCKSTEP_CHIP_KERNELS(gdn_mma.h)

namespace lockstep::LOCKSTEP_CHIP {

// NOLINTBEGIN(readability-identifier-naming): symbols, which users see in plans and profiles.
LOCKSTEP_KERNEL(kWaveSize) gdn_chunk_offsets(const gdn::OffsetsParams params) {
  gdn::WriteChunkOffsets<kWaveSize>(params);
}
LOCKSTEP_KERNEL(kWaveSize) gdn_factors(const gdn::FusedParams params) {
  gdn::FactorChunk<GdnMma, kXcds>(params);
}
// NOLINTEND(readability-identifier-naming)

LOCKSTEP_TABLE(LOCKSTEP_DEFINE_GDN_KERNEL)

}  // namespace lockstep::LOCKSTEP_CHIP
