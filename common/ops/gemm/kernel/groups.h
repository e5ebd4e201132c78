// Finds a workgroup's tile in a grouped product. Each wave counts the groups' tiles for itself, so
// no launch plans the work, and nothing has to be cleared.
#pragma once

#include <cstdint>

#include "common/device/buffer.h"
#include "common/device/builtins.h"
#include "common/device/lanes.h"
#include "common/device/layout.h"
#include "common/device/tile_order.h"
#include "common/ops/gemm/params.h"

namespace lockstep {

struct GroupTile {
  int group = 0;
  int first_row = 0;
  int end_row = 0;  // Of the group.
  int column = 0;   // In tiles.

  // The launch allows for the least favourable offsets.
  LOCKSTEP_DEVICE bool IsSpare() const { return first_row >= end_row; }
};

LOCKSTEP_DEVICE int FirstLaneWith(bool condition) {
  return __builtin_ctzll(__builtin_amdgcn_ballot_w64(condition));
}

template <int kWaveSize, int kXcds, unsigned kTileRows>
LOCKSTEP_DEVICE GroupTile FindGroupTile(const GroupParams& groups, int columns) {
  constexpr int kMostQuads = kMostGroups / (4 * kWaveSize);
  // Entries past the last read as 0, which gives no tiles.
  const Buffer offsets(reinterpret_cast<const char*>(groups.offsets), 4 * (groups.count + 1));
  const auto tiles_of = [](int first, int end) -> int {
    return CeilDiv<unsigned>(Max(end - first, 0), kTileRows);
  };
  const int lane = LaneId<kWaveSize>();

  // First a run of groups to each lane.
  const int quads = CeilDiv<unsigned>(groups.count, 4 * kWaveSize);
  Words<16> firsts[kMostQuads];
  uint32_t ends[kMostQuads];
  Unroll<kMostQuads>([&](int quad) {
    const int at = quad < quads ? 16 * (lane * quads + quad) : INT32_MAX / 2;
    firsts[quad] = offsets.Load<16>(at);
    ends[quad] = offsets.Load<4>(at + 16)[0];
  });
  int in_run = 0;
  Unroll<kMostQuads>([&](int quad) {
    if (quad > 0 && quad >= quads) return;
    Unroll<4>([&](int i) {
      in_run += tiles_of(firsts[quad][i], i == 3 ? ends[quad] : firsts[quad][(i + 1) % 4]);
    });
  });
  const int through_run = SumUpToLane<kWaveSize>(in_run);
  const int rows = OfLane(kWaveSize - 1, through_run);
  if (WorkgroupId() >= static_cast<unsigned>(rows * columns)) return {};
  const TileIndex tile = TileOfWorkgroup<kXcds>(WorkgroupId(), rows, columns);
  const int run = FirstLaneWith(through_run > tile.row);
  const int row_in_run = tile.row - OfLane(run, through_run - in_run);

  // Then a group of that run to each lane.
  const Words<8> bounds = offsets.Load<8>(4 * (4 * quads * run + lane));
  const int in_group = tiles_of(bounds[0], bounds[1]);
  const int through_group = SumUpToLane<kWaveSize>(in_group);
  const int owner = FirstLaneWith(through_group > row_in_run);
  const int first_row = bounds[0] + (row_in_run - through_group + in_group) * kTileRows;
  return {4 * quads * run + owner, OfLane(owner, first_row), OfLane<int>(owner, bounds[1]),
          Uniform(tile.column)};
}

LOCKSTEP_DEVICE int ReadIndex(const int32_t* indices, int at) {
  return ReadGlobal<int>(reinterpret_cast<const char*>(indices + at));
}

// The row of A and of its scales that this row of C takes. Pinned, or the wait for it would follow
// the branch, and hold up calls without indices too.
LOCKSTEP_DEVICE int SourceRow(const int32_t* a_indices, int row) {
  if (a_indices == nullptr) [[likely]] {
    return row;
  }
  return PinnedPerLane(ReadIndex(a_indices, row));
}

}  // namespace lockstep
