// Reproducible GEMM for many rows, without a workspace. Each tile slices its operands anew.
//
// In a block, the first waves each slice a fragment of A into LDS. Every wave then slices its own
// two of B, and multiplies them by all of A. Loads run a block ahead.
#pragma once

#include "common/device/builtins.h"
#include "common/device/layout.h"
#include "common/ops/gemm/kernel/groups.h"
#include "common/ops/gemm/kernel/work.h"
#include "common/ops/gemm/reproducible/chip.h"
#include "common/ops/gemm/reproducible/config.h"
#include "common/ops/gemm/reproducible/digits.h"
#include "common/ops/gemm/reproducible/fetch.h"
#include "common/ops/gemm/reproducible/slice.h"
#include "common/ops/gemm/reproducible/wide_tile.h"

namespace lockstep::reproducible::gemm {

class DirectWave {
  static constexpr int kStored = kChip.direct.waves * kStoredBytes;

 public:
  using Tile = WideTile<kChip.direct>;
  static constexpr int kLdsBytes = Max(kStored + Tile::kRows * kFragmentBytes, Tile::kLdsBytes);

  LOCKSTEP_DEVICE DirectWave(const Params& params, const GemmWork& work, LdsAddress lds)
      : work_(work),
        a_(Operand::Of(params, /*is_b=*/false, work.batch)),
        b_(Operand::Of(params, /*is_b=*/true, work.batch)),
        lds_(lds),
        blocks_(Pinned(params.blocks)),
        threshold_(Pinned(params.threshold)),
        first_row_(work.origin.row + work.wave * kFragmentRows),
        source_(SourceRow(work.a_indices, Min(first_row_ + kLayout.Index(Lane()), work.m_end - 1))),
        of_b_(b_, work.origin.column + work.wave * Tile::kColumns * kFragmentRows) {}

  LOCKSTEP_DEVICE void Run() {
    const bool has_row = work_.wave < Tile::kRows;
    if (has_row) FetchA(0);
    Unroll<Tile::kColumns>([&](int column) { FetchB(column, 0); });
#pragma nounroll
    for (int block = 0; block < blocks_; ++block) {
      if (has_row) {
        const FetchedNumber scales = fetched_a_.Commit(a_, PlaceOfA(block), OwnLds());
        FetchA(block + 1);
        const Fragment row = SliceStored(a_, scales, OwnLds());
        LdsBarrier();  // Every wave has read the last block.
        WriteFragment(row,
                      [&](int offset, auto part) { WriteLds(RowAt(work_.wave) + offset, part); });
      } else {
        LdsBarrier();
      }
      SignalLds();
      Unroll<Tile::kColumns>([&](int column) __attribute__((always_inline, flatten)) {
        const FetchedNumber scales =
            fetched_b_[column].Commit(b_, of_b_.PlaceOf(b_, column, block), OwnLds());
        FetchB(column, block + 1);
        const Fragment fragment = SliceStored(b_, scales, OwnLds());
        if (column == 0) AwaitLds();
        Multiply(fragment, column, block);
      });
    }
    tile_.Store(work_, lds_);
  }

 private:
  LOCKSTEP_DEVICE LdsAddress OwnLds() const { return lds_ + work_.wave * kStoredBytes; }
  LOCKSTEP_DEVICE LdsAddress RowAt(int row) const { return lds_ + kStored + row * kFragmentBytes; }

  LOCKSTEP_DEVICE Place PlaceOfA(int block) const {
    return {first_row_, work_.m_end, block, work_.a_indices != nullptr, source_};
  }

  LOCKSTEP_DEVICE void FetchA(int block) {
    fetched_a_.Fetch(a_, PlaceOfA(block), Chunks::Of(a_, PlaceOfA(block)));
  }

  LOCKSTEP_DEVICE void FetchB(int column, int block) {
    fetched_b_[column].Fetch(b_, of_b_.PlaceOf(b_, column, block),
                             of_b_.ChunksOf(b_, column, block));
  }

  LOCKSTEP_DEVICE void Multiply(const Fragment& b, int column, int block) {
    const Floats<kLaneResults> column_units = UnitsAlongResults(b);
    const int index = kLayout.Index(Lane());
    Unroll<Tile::kRows>([&](int row) __attribute__((always_inline, flatten)) {
      Fragment a;
      ForLaneChunks([&](int digit, int chunk, int offset) {
        SetPart(a.digits[digit], chunk, ReadLds<kChunkBytes>(RowAt(row) + offset));
      });
      a.unit = BitCast<float>(ReadLds<4>(RowAt(row) + kUnitsOffset + 4 * index));
      DigitSums sums;
      Unroll<DigitSums::kMmas>([&](int mma) { sums.Multiply(mma, b, a); });
      const auto values = FloatsOf<kLaneResults>([&](int i) { return sums.Sum(i); });
      Floats<kLaneResults> least = __builtin_elementwise_abs(values);
      if (block < kMeasuredBlocks) [[unlikely]] {
        least = Measure(LeastMagnitudes(b.digits[0]), LeastMagnitudes(a.digits[0]));
      }
      Unroll<kLaneResults>([&](int i) {
        Total& total = tile_.totals[column * Tile::kRows + row][i];
        const float units = a.unit * column_units[i];
        total.AddSum(values[i], units);
        total.AddSurplus(least[i] - threshold_, units);
        // The compiler would gather these at the loop's end.
        PrecomputePerLane(BitCast<int>(total.sum));
        PrecomputePerLane(BitCast<int>(total.margin));
      });
    });
  }

  const GemmWork& work_;
  Operand a_;
  Operand b_;
  LdsAddress lds_;
  int blocks_;
  float threshold_;
  int first_row_;
  int source_;
  Columns of_b_;
  FetchedFragment fetched_a_;
  FetchedFragment fetched_b_[Tile::kColumns];
  Tile tile_;
};

LOCKSTEP_DEVICE void DirectWorkgroup(const Params& params) {
  const GemmWork work = DirectWave::Tile::FindWork(params);
  if (work.IsSpare()) return;
  DirectWave(params, work, AllocateLds<DirectWave::kLdsBytes>()).Run();
}

}  // namespace lockstep::reproducible::gemm
