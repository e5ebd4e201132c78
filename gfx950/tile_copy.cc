#include "gfx950/tile_copy.h"

#include "common/tile_copy_dispatch.h"
#include "gfx950/chip.h"
#include "gfx950/tile_copy_code.h"

namespace lockstep {
namespace {

TileCopyDispatcher& Dispatcher() {
  static auto* const dispatcher = new TileCopyDispatcher(
      {.arch = Arch::kGfx950, .wave_size = gfx950::kWaveSize, .has_aligned_kernels = true},
      gfx950::TileCopyCode());
  return *dispatcher;
}

}  // namespace

absl::Status gfx950::TileCopy(const TileCopyArgs& args, hipStream_t stream) {
  return Dispatcher().Run(args, stream);
}

absl::StatusOr<KernelPlan> gfx950::QueryTileCopy(const TileCopyArgs& args) {
  return Dispatcher().Query(args);
}

}  // namespace lockstep
