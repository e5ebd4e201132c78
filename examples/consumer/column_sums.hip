// Sums the columns of an int32 matrix on gfx950, with the rows streaming through a ring of LDS
// slots. Each thread has one column.
#include "column_sums.h"
#include "gfx950/async_copy.h"

using lockstep::AllocateLds;
using lockstep::CopyPlan;
using lockstep::GlobalView;
using lockstep::LdsAddress;
using lockstep::ReadLds;
using lockstep::ThreadId;
using lockstep::TileLayout;
using lockstep::WorkgroupId;
using lockstep::gfx950::Barrier;
using lockstep::gfx950::DirectCopy;
using lockstep::gfx950::WaitLds;

constexpr TileLayout kTile = {.rows = 32, .row_bytes = 4 * kThreads};
constexpr int kSlots = 3;
using Copy = DirectCopy<CopyPlan{.layout = kTile, .threads = kThreads}>;

LOCKSTEP_KERNEL(kThreads) ColumnSums(ColumnSumsArgs args) {
  const int first_column = static_cast<int>(WorkgroupId()) * kThreads;
  const GlobalView view = GlobalView::Of(reinterpret_cast<const char*>(args.matrix),
                                         4 * args.columns, args.rows, 4 * args.columns)
                              .From({0, 4 * first_column});
  const LdsAddress ring = AllocateLds<kSlots * kTile.Bytes()>();
  const auto slot = [&](int t) { return ring + t % kSlots * kTile.Bytes(); };
  const auto fill = [&](int t) { Copy().Issue(view.From({t * kTile.rows, 0}), slot(t)); };

  fill(0);
  fill(1);
  int sum = 0;
  for (int t = 0; t * kTile.rows < args.rows; ++t) {
    Copy::Wait<1>();  // This wave's share of tile t has landed.
    WaitLds();        // Its reads of tile t - 1 are done.
    Barrier();        // Both now hold for every wave.
    fill(t + 2);      // Into the slot of t - 1. Past the matrix, this writes zeros.
    for (int row = 0; row < kTile.rows; ++row) {
      sum += static_cast<int>(ReadLds<4>(slot(t) + kTile.Offset({row, 4 * ThreadId()}))[0]);
    }
  }
  Copy::Wait<0>();  // No copy may outlive its workgroup.
  if (first_column + ThreadId() < args.columns) args.sums[first_column + ThreadId()] = sum;
}
