// Instantiates a chip's kernels of the scan.
#include "common/ops/gdn/kernel/scan_offsets.h"
#include "common/runtime/per_chip.h"

#include LOCKSTEP_CHIP_KERNELS(gdn_scan_kernel.h)

namespace lockstep::LOCKSTEP_CHIP {

// NOLINTNEXTLINE(readability-identifier-naming): a symbol, which users see in profiles.
LOCKSTEP_KERNEL(kWaveSize) gdn_chunk_offsets(const gdn::OffsetsParams params) {
  gdn::WriteChunkOffsets<kWaveSize>(params);
}

// NOLINTNEXTLINE(readability-identifier-naming): symbols, which users see in plans and profiles.
LOCKSTEP_GDN_SCAN_KERNELS(LOCKSTEP_DEFINE_GDN_SCAN_KERNEL)

}  // namespace lockstep::LOCKSTEP_CHIP
