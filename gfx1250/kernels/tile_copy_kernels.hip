#include "common/ops/tile_copy/config.h"
#include "common/ops/tile_copy/kernel.h"
#include "gfx1250/async_copy.h"

namespace lockstep::gfx1250 {
namespace {

// Each wave has the unit copy a quarter of a tile, and the next tile lands while this one is
// stored.
template <CopyPlan kPlan>
LOCKSTEP_DEVICE void CopyByTensorDma(const TileCopyParams& params) {
  constexpr TileLayout kWhole = kPlan.layout;
  constexpr bool kOneRow = kWhole.rows == 1;
  constexpr TileLayout kShare = kOneRow
                                    ? TileLayout{1, kWhole.row_bytes / kTileCopyWaves}
                                    : TileLayout{kWhole.rows / kTileCopyWaves, kWhole.row_bytes};
  constexpr int kClaimedBytes = LdsForTensorRequests(TensorRequests(kShare.rows, kShare.row_bytes));
  static_assert(2 * kWhole.Bytes() <= kClaimedBytes);
  const LdsAddress ring = AllocateLds<kClaimedBytes>();
  const int wave = Uniform(ThreadId() / kWaveSize);
  const Coord share = kOneRow ? Coord{0, wave * kShare.row_bytes} : Coord{wave * kShare.rows, 0};
  const auto slot = [&](int index) { return ring + (index & 1) * kWhole.Bytes(); };
  const auto fill = [&](int index) {
    const GlobalView source = CopiedTile<kPlan>(params, index).Source();
    TensorCopy::Of<kShare>().Issue(source.From(share), slot(index) + kWhole.Offset(share));
  };

  const auto first = static_cast<int>(WorkgroupId() * params.tiles_per_workgroup);
  const int end =
      Min(first + static_cast<int>(params.tiles_per_workgroup), static_cast<int>(params.tiles));
  fill(first);
#pragma nounroll
  for (int index = first; index < end; ++index) {
    TensorCopy::Wait<0>();
    LdsBarrier();  // This tile has landed, and every wave has read the one before.
    if (index + 1 < end) fill(index + 1);
    CopiedTile<kPlan>(params, index).Store(slot(index));
  }
}

}  // namespace

#define LOCKSTEP_KERNELS_OF_SHAPE(rows, bytes) \
  LOCKSTEP_TILE_COPY_KERNEL(rows, bytes, , CopyByTensorDma)
LOCKSTEP_TILE_COPY_SHAPES(LOCKSTEP_KERNELS_OF_SHAPE)

}  // namespace lockstep::gfx1250
