#include "gfx942/tile_copy.h"

#include "common/tile_copy_dispatch.h"
#include "gfx942/chip.h"
#include "gfx942/tile_copy_code.h"

namespace lockstep {
namespace {

TileCopyDispatcher& Dispatcher() {
  static auto* const dispatcher = new TileCopyDispatcher(
      {.arch = Arch::kGfx942, .wave_size = gfx942::kWaveSize, .has_aligned_kernels = true},
      gfx942::TileCopyCode());
  return *dispatcher;
}

}  // namespace

absl::Status gfx942::TileCopy(const TileCopyArgs& args, hipStream_t stream) {
  return Dispatcher().Run(args, stream);
}

absl::StatusOr<KernelPlan> gfx942::QueryTileCopy(const TileCopyArgs& args) {
  return Dispatcher().Query(args);
}

}  // namespace lockstep
