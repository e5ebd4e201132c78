#include "common/ops/tile_copy/config.h"
#include "common/ops/tile_copy/kernel.h"
#include "gfx942/async_copy.h"

namespace lockstep::gfx942 {
namespace {

template <CopyPlan kPlan, Alignment kAlignment = Alignment::kAligned>
LOCKSTEP_DEVICE void CopyStaged(const TileCopyParams& params) {
  const LdsAddress lds = AllocateLds<kPlan.layout.Bytes()>();
  const CopiedTile<kPlan> tile(params, WorkgroupId());
  StagedCopy<kPlan, kAlignment> copy;
  copy.Fetch(tile.Source());
  copy.Commit(lds);
  LdsBarrier();
  tile.Store(lds);
}

template <CopyPlan kPlan>
LOCKSTEP_DEVICE void CopyUnaligned(const TileCopyParams& params) {
  CopyStaged<kPlan, Alignment::kAny>(params);
}

}  // namespace

#define LOCKSTEP_KERNELS_OF_SHAPE(rows, bytes)                 \
  LOCKSTEP_TILE_COPY_KERNEL(rows, bytes, _aligned, CopyStaged) \
  LOCKSTEP_TILE_COPY_KERNEL(rows, bytes, , CopyUnaligned)
LOCKSTEP_TILE_COPY_SHAPES(LOCKSTEP_KERNELS_OF_SHAPE)

}  // namespace lockstep::gfx942
