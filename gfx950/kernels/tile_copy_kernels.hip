#include "common/ops/tile_copy/config.h"
#include "common/ops/tile_copy/kernel.h"
#include "gfx950/async_copy.h"

namespace lockstep::gfx950 {
namespace {

template <CopyPlan kPlan>
LOCKSTEP_DEVICE void CopyDirect(const TileCopyParams& params) {
  const LdsAddress lds = AllocateLds<kPlan.layout.Bytes()>();
  const CopiedTile<kPlan> tile(params, WorkgroupId());
  DirectCopy<kPlan>().Issue(tile.Source(), lds);
  DirectCopy<kPlan>::template Wait<0>();
  Barrier();
  tile.Store(lds);
}

template <CopyPlan kPlan>
LOCKSTEP_DEVICE void CopyUnaligned(const TileCopyParams& params) {
  const LdsAddress lds = AllocateLds<kPlan.layout.Bytes()>();
  const CopiedTile<kPlan> tile(params, WorkgroupId());
  UnalignedCopy<kPlan> copy;
  copy.Fetch(tile.Source());
  copy.Commit(lds);
  LdsBarrier();
  tile.Store(lds);
}

}  // namespace

#define LOCKSTEP_KERNELS_OF_SHAPE(rows, bytes)                 \
  LOCKSTEP_TILE_COPY_KERNEL(rows, bytes, _aligned, CopyDirect) \
  LOCKSTEP_TILE_COPY_KERNEL(rows, bytes, , CopyUnaligned)
LOCKSTEP_TILE_COPY_SHAPES(LOCKSTEP_KERNELS_OF_SHAPE)

}  // namespace lockstep::gfx950
