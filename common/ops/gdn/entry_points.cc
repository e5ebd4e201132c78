// A chip's functions of this operator. Compiled once for each chip.
#include "common/ops/gdn/dispatch.h"
#include "common/runtime/arch.h"
#include "common/runtime/per_chip.h"

#include LOCKSTEP_CHIP_FILE(gdn.h)
#include LOCKSTEP_CHIP_KERNELS(gdn_config.h)
#include LOCKSTEP_CHIP_FILE(gdn_bf16_code.h)
#include LOCKSTEP_CHIP_FILE(gdn_f16_code.h)
#include LOCKSTEP_CHIP_FILE(gdn_passes_code.h)
#include LOCKSTEP_CHIP_FILE(gdn_scan_code.h)
#include LOCKSTEP_CHIP_FILE(reproducible_gdn_code.h)

namespace lockstep {

GdnDispatcher& LOCKSTEP_CHIP::GetGdnDispatcher() {
  static constexpr gdn::ScanKernel kScan[] = {LOCKSTEP_GDN_SCAN_KERNELS(LOCKSTEP_GDN_SCAN_ROW)};
  static constexpr gdn::ChunkKernel kChunks[] = {LOCKSTEP_GDN_BF16_KERNELS(LOCKSTEP_GDN_ROW)
                                                     LOCKSTEP_GDN_F16_KERNELS(LOCKSTEP_GDN_ROW)};
  static auto* const dispatcher = new GdnDispatcher(
      LOCKSTEP_CHIP_ARCH, {kGdnChip, kScan, kChunks},
      {GdnBf16Code(), GdnF16Code(), GdnPassesCode(), GdnScanCode(), ReproducibleGdnCode()});
  return *dispatcher;
}

namespace {
GdnDispatcher& Dispatcher() { return LOCKSTEP_CHIP::GetGdnDispatcher(); }
}  // namespace

LOCKSTEP_DEFINE_ENTRY_POINTS(GDN)

}  // namespace lockstep
