// Copies tiles from global memory into LDS. Bytes of a tile outside the view become zeros.
//
// Every thread of the workgroup issues every piece. Before any wave reads the tile, each calls
// Wait() and then Barrier(); before the tile is refilled, each calls WaitLds() and then Barrier().
#pragma once

#include "common/device/builtins.h"
#include "common/device/gfx9.h"
#include "common/device/global_view.h"
#include "common/device/layout.h"
#include "common/device/unaligned_fetch.h"
#include "gfx950/kernels/chip.h"
#include "gfx950/kernels/isa.h"

namespace lockstep::gfx950 {

// Loads 16 or 4 bytes a lane straight into LDS, through no register. The view's origin, stride
// and row length must be multiples of that size, and the tile's rows must span less than 2 GiB.
template <CopyPlan kPlan>
using DirectCopy = gfx9::DirectCopy<kPlan, LoadToLds<kPlan.lane_bytes>>;

// Passes through registers, and so takes any view. Fetch() starts the loads, Commit() writes LDS,
// and WaitLds() takes the place of Wait().
template <CopyPlan kPlan>
class UnalignedCopy {
 public:
  LOCKSTEP_DEVICE void Fetch(const GlobalView& view) { fetched_.Fetch(view); }
  LOCKSTEP_DEVICE void Commit(LdsAddress tile) {
    fetched_.ZeroPastEdges();
    Unroll<kPlan.Pieces()>([&](int piece) { CommitPiece<kPlan>(fetched_, piece, tile); });
  }

 private:
  UnalignedFetch<kPlan> fetched_;
};

}  // namespace lockstep::gfx950
