// A chip's functions of this operator. Compiled once for each chip.
#include "common/ops/tile_copy/dispatch.h"
#include "common/runtime/arch.h"
#include "common/runtime/per_chip.h"

#include LOCKSTEP_CHIP_FILE(tile_copy.h)
#include LOCKSTEP_CHIP_KERNELS(chip.h)
#include LOCKSTEP_CHIP_FILE(tile_copy_code.h)

namespace lockstep {

TileCopyDispatcher& LOCKSTEP_CHIP::GetTileCopyDispatcher() {
  static auto* const dispatcher =
      new TileCopyDispatcher({.arch = LOCKSTEP_CHIP_ARCH,
                              .wave_size = kWaveSize,
                              .has_aligned_kernels = kHasAlignedTileCopy,
                              .workgroups_per_unit = kCopyingWorkgroupsPerUnit,
                              .most_tiles_per_workgroup = kMostTilesPerCopyingWorkgroup},
                             TileCopyCode());
  return *dispatcher;
}

namespace {
TileCopyDispatcher& Dispatcher() { return LOCKSTEP_CHIP::GetTileCopyDispatcher(); }
}  // namespace

LOCKSTEP_DEFINE_ENTRY_POINTS(TILE_COPY)

}  // namespace lockstep
