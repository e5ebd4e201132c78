// The totals of a tile in which each wave has two fragments of B, and all rows.
#pragma once

#include "common/device/builtins.h"
#include "common/device/reproducible/elements.h"
#include "common/ops/gemm/kernel/work.h"
#include "common/ops/gemm/reproducible/chip.h"
#include "common/ops/gemm/reproducible/config.h"
#include "common/ops/gemm/reproducible/digits.h"
#include "common/ops/gemm/reproducible/results.h"

namespace lockstep::reproducible::gemm {

// A lane has adjacent columns of one row of each product of two fragments.
template <ChipConfig::Tile kTile>
struct WideTile {
  static constexpr int kRows = kTile.rows / kFragmentRows;
  static constexpr int kColumns = 2;
  static constexpr int kLdsBytes = Results<kTile>::kBytes;
  static_assert(kTile.columns == kTile.waves * kColumns * kFragmentRows);

  static LOCKSTEP_DEVICE GemmWork FindWork(const Params& params) {
    return FindTile<kWaveSize, kXcds, kTile.rows>(
        params, {kTile.rows, kTile.columns}, {CeilDiv(params.m, kTile.rows), params.tiles_across},
        kGemmStepBytes);
  }

  // It takes over the LDS.
  LOCKSTEP_DEVICE void Store(const GemmWork& work, LdsAddress lds) const {
    LdsBarrier();
    const Results<kTile> results(FreshKernelArgument<Params>(), work, kTile.columns, lds);
    Unroll<kColumns * kRows * kLaneResults / 4>([&](int i) {
      const int product = i * 4 / kLaneResults;
      const int first = i * 4 % kLaneResults;
      const int column = (work.wave * kColumns + product / kRows) * kFragmentRows;
      WriteLds(results.At(product % kRows * kFragmentRows + kLayout.Index(Lane()),
                          column + kLayout.ResultRow(Lane(), first)),
               FloatsOf<4>([&](int j) { return totals[product][first + j].Result(); }));
    });
    results.Finish();
  }

  Total totals[kColumns * kRows][kLaneResults];  // By column, and then by row.
};

}  // namespace lockstep::reproducible::gemm
