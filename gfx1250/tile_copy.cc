#include "gfx1250/tile_copy.h"

#include "common/tile_copy_dispatch.h"
#include "gfx1250/chip.h"
#include "gfx1250/tile_copy_code.h"

namespace lockstep {
namespace {

TileCopyDispatcher& Dispatcher() {
  static auto* const dispatcher = new TileCopyDispatcher(
      {.arch = Arch::kGfx1250, .wave_size = gfx1250::kWaveSize, .most_tiles_per_workgroup = 4},
      gfx1250::TileCopyCode());
  return *dispatcher;
}

}  // namespace

absl::Status gfx1250::TileCopy(const TileCopyArgs& args, hipStream_t stream) {
  return Dispatcher().Run(args, stream);
}

absl::StatusOr<KernelPlan> gfx1250::QueryTileCopy(const TileCopyArgs& args) {
  return Dispatcher().Query(args);
}

}  // namespace lockstep
