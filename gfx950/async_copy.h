// Copies tiles from global memory into LDS. Bytes of a tile outside the view become zeros.
//
// Every thread of the workgroup issues every piece. Before any wave reads the tile, each calls
// Wait() and then Barrier(); before the tile is refilled, each calls WaitLds() and then Barrier().
#pragma once

#include "common/global_view.h"
#include "common/kernel/builtins.h"
#include "common/kernel/unaligned_fetch.h"
#include "common/layout.h"
#include "gfx950/chip.h"
#include "gfx950/isa.h"

namespace lockstep::gfx950 {

// Loads 16 or 4 bytes a lane straight into LDS, through no register. The view's origin, stride
// and row length must be multiples of that size, and the tile's rows must span less than 2 GiB.
//
// The instruction writes lanes to consecutive addresses, so the swizzle picks each lane's source.
template <CopyPlan kPlan>
class DirectCopy {
 public:
  static_assert(kPlan.IsValid() && kPlan.threads % kWaveSize == 0);
  static_assert(kPlan.layout.pad_bytes == 0, "The destination is contiguous; use a swizzle.");
  static constexpr int kPieces = kPlan.Pieces();

  // Masked lanes still take part, so a tile counts the same at an edge as anywhere else.
  LOCKSTEP_DEVICE void Issue(int piece, const GlobalView& view, LdsAddress tile) const {
    if (!kPlan.IsActive(ThreadId(), piece)) return;
    LoadToLds<kPlan.lane_bytes>(TileBuffer(view, kPlan.layout.rows),
        view.BufferOffset(kPlan.Source(ThreadId(), piece)),
        tile + wave_offset_ + kPlan.Destination(0, piece));
  }

  LOCKSTEP_DEVICE void Issue(const GlobalView& view, LdsAddress tile) const {
    Unroll<kPieces>([&](int piece) { Issue(piece, view, tile); });
  }

  // Waits for this wave's share of all but the latest kPending tiles. A wave may sit out a partly
  // filled piece, so only full pieces are counted on.
  template <int kPending>
  static LOCKSTEP_DEVICE void Wait() {
    WaitVmem<kPending * kPlan.FullPieces()>();
  }

 private:
  int wave_offset_ = Uniform(ThreadId()) * kPlan.lane_bytes;
};

// Passes through registers, and so takes any view. Fetch() starts the loads, Commit() writes LDS,
// and WaitLds() takes the place of Wait().
template <CopyPlan kPlan>
class UnalignedCopy {
 public:
  LOCKSTEP_DEVICE void Fetch(const GlobalView& view) { fetched_.Fetch(view); }
  LOCKSTEP_DEVICE void Commit(LdsAddress tile) const {
    Unroll<kPlan.Pieces()>([&](int piece) { CommitPiece<kPlan>(fetched_, piece, tile); });
  }

 private:
  UnalignedFetch<kPlan> fetched_;
};

}  // namespace lockstep::gfx950
