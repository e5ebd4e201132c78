// Reproducible GEMM for many rows, from digits in the workspace.
//
// A wave has two fragments of B, which it loads straight into registers, and all rows of the tile.
// Those pass through two slots of LDS. In a block, the wave multiplies one fragment of B by every
// fragment of A while it loads the other, and adds each product to the totals under the next:
//
//   load B(1), stage half of the next A | B(0) by A(0) .. A(last)
//   load the next B(0), stage the rest  | B(1) by A(0) .. A(last), in which lies the one barrier
#pragma once

#include <cstdint>

#include "common/device/buffer.h"
#include "common/device/builtins.h"
#include "common/device/layout.h"
#include "common/ops/gemm/kernel/work.h"
#include "common/ops/gemm/reproducible/chip.h"
#include "common/ops/gemm/reproducible/config.h"
#include "common/ops/gemm/reproducible/digits.h"
#include "common/ops/gemm/reproducible/slice.h"
#include "common/ops/gemm/reproducible/wide_tile.h"

namespace lockstep::reproducible::gemm {

class TiledWave {
  static constexpr ChipConfig::Tile kTile = kChip.tiled;
  using Tile = WideTile<kTile>;
  static constexpr int kRows = Tile::kRows;
  static constexpr int kColumns = Tile::kColumns;
  static constexpr int kThreads = kChip.Threads(kTile);

  // A slot has the fragments' digits, and then a unit from each thread.
  static constexpr int kSlotUnits = kRows * kUnitsOffset;
  static constexpr int kSlotBytes = kSlotUnits + 4 * kThreads;
  // A wave stages one fragment, or a share of it. Its pieces are so many chunks apart.
  static constexpr int kPieceChunks = kThreads / kTile.rows;
  static constexpr int kPieces = kUnitsOffset / kChunkPitch / kPieceChunks;
  static constexpr int kHalfPieces = CeilDiv(kPieces, 2);
  static_assert(kPieces * kPieceChunks * kChunkPitch == kUnitsOffset);
  using Staging = DigitStaging<kHalfPieces + 1>;

 public:
  static constexpr int kLdsBytes = Max(2 * kSlotBytes, Tile::kLdsBytes);

  LOCKSTEP_DEVICE TiledWave(const Params& params, const GemmWork& work, LdsAddress lds)
      : work_(work), lds_(lds), blocks_(params.blocks), threshold_(params.threshold) {
    const auto band = [&](const Params::Side& side, int batch, int fragment) {
      return side.digits + (int64_t{batch} * side.fragments + Min(fragment, side.fragments - 1)) *
                               blocks_ * kFragmentBytes;
    };
    a_ = band(params.sides[0], params.is_grouped ? 0 : work.batch, work.origin.row / kFragmentRows);
    Unroll<kColumns>([&](int i) {
      b_[i] = band(params.sides[1], work.batch,
                   work.origin.column / kFragmentRows + work.wave * kColumns + i);
    });
    const int fragment = work.wave % kRows;
    const int share = work.wave / kRows * kLayout.Groups() * kChunkPitch;
    const RowPlace source = SourceOf(fragment * kFragmentRows + kLayout.Index(Lane()));
    staged_from_ = source.Digits() + share + kLayout.Group(Lane()) * kChunkPitch;
    staged_to_ = fragment * kUnitsOffset + share;
    unit_from_ = source.Unit();
  }

  LOCKSTEP_DEVICE void Run() {
    Unroll<2>([&](int half) {
      Unroll<kFetchesOfA>([&](int op) { FetchA(op, half, 0, lds_); });
      CommitA(half, lds_);
    });
#pragma nounroll
    for (int block = 0; block < Min(blocks_, kMeasuredBlocks); ++block) MeasureBlock(block);
    Staging::Wait<0>();
    Unroll<kFetchesOfB>([&](int op) { FetchB(op, 0, 0); });
    LdsBarrier();
    Unroll<2>([&](int half) { ReadA(0, half, lds_); });
    LdsAddress slot = lds_;
#pragma nounroll
    for (int block = 0; block < blocks_; ++block) {
      const LdsAddress next = 2 * lds_ + kSlotBytes - slot;
      MultiplyBlock(block, slot, next);
      slot = next;
    }
    Unroll<kAdditionOps>([&](int op) { AddPending(op, kColumns * kRows - 1); });
    tile_.Store(work_, lds_);
  }

 private:
  struct RowPlace {
    LOCKSTEP_DEVICE int Digits() const { return fragment + row * kChunkBytes; }
    LOCKSTEP_DEVICE int Unit() const { return fragment + kUnitsOffset + 4 * row; }

    int fragment;  // In bytes.
    int row;
  };

  // A group may start within a fragment. Rows past its end repeat the last.
  LOCKSTEP_DEVICE RowPlace SourceOf(int row) const {
    const unsigned own =
        Min(work_.origin.row + row, work_.m_end - 1) - (work_.origin.row & -kFragmentRows);
    return {static_cast<int>(own / kFragmentRows) * blocks_ * kFragmentBytes,
            static_cast<int>(own % kFragmentRows)};
  }

  // The look-ahead past the last block repeats it.
  LOCKSTEP_DEVICE const char* BlockOf(const char* band, int block) const {
    return band + static_cast<unsigned>(Min(block, blocks_ - 1) * kFragmentBytes);
  }
  LOCKSTEP_DEVICE Buffer BufferOf(const char* band, int block) const {
    return {BlockOf(band, block), INT32_MAX};
  }

  static LOCKSTEP_DEVICE Digits LoadDigits(const Buffer& from, int offset) {
    Digits digits;
    Unroll<kLaneChunks>(
        [&](int i) { SetPart(digits, i, from.Load<kChunkBytes>(offset + i * kChunkPitch)); });
    return digits;
  }

  LOCKSTEP_DEVICE Floats<kLaneResults> LoadUnitsOfB(int column, int block) const {
    return BitCast<Floats<kLaneResults>>(
        BufferOf(b_[column], block)
            .Load<4 * kLaneResults>(kUnitsOffset + 4 * kLayout.ResultRow(Lane(), 0)));
  }

  // A chunk of digits, in the order of their use, and lastly the units.
  static constexpr int kFetchesOfB = kDigits * kLaneChunks + 1;
  LOCKSTEP_DEVICE void FetchB(int op, int column, int block) {
    if (op + 1 == kFetchesOfB) {
      column_units_[column] = LoadUnitsOfB(column, block);
      return;
    }
    const int digit = op % kDigits;
    const int chunk = op / kDigits;
    SetPart(columns_[column].digits[digit], chunk,
            BufferOf(b_[column] + digit * kDigitPitch, block)
                .Load<kChunkBytes>(LaneDigitsOffset(kLayout.Index(Lane())) + chunk * kChunkPitch));
  }

  static LOCKSTEP_DEVICE LdsAddress UnitsIn(LdsAddress slot, int wave) {
    return slot + kSlotUnits + 4 * kWaveSize * wave;
  }

  // A half of a block has kHalfPieces, as far as there are any, and the second lastly the units.
  static constexpr int kFetchesOfA = kHalfPieces + 1;
  static constexpr int PieceOffset(int op, int half) {
    return (half * kHalfPieces + op) * kPieceChunks * kChunkPitch;
  }

  LOCKSTEP_DEVICE void FetchA(int op, int half, int block, LdsAddress slot) {
    const int offset = PieceOffset(op, half);
    if (op < kHalfPieces && offset < kUnitsOffset) {
      staging_.Fetch<kChunkBytes>(op, BlockOf(a_ + offset, block), staged_from_,
                                  slot + staged_to_ + offset);
    }
    if (op == kHalfPieces && half == 1)
      staging_.Fetch<4>(op, BlockOf(a_, block), unit_from_, UnitsIn(slot, work_.wave));
  }

  LOCKSTEP_DEVICE void CommitA(int half, LdsAddress slot) const {
    Unroll<kHalfPieces>([&](int op) {
      const int offset = PieceOffset(op, half);
      if (offset < kUnitsOffset) staging_.Commit<kChunkBytes>(op, slot + staged_to_ + offset);
    });
    if (half == 1) staging_.Commit<4>(kHalfPieces, UnitsIn(slot, work_.wave));
  }

  // A burst of loads would fill memory's queue, and hold up the wave. So they are spread over the
  // first gaps of a half, which leaves the last of them the time to arrive.
  LOCKSTEP_DEVICE void FetchInGap(int gap, int half, int block, LdsAddress next) {
    constexpr int kFetches = kFetchesOfA + kFetchesOfB;
    constexpr int kGaps = kRows * DigitSums::kMmas * 2 / 3;
    static_assert(kGaps >= kFetches);
    const int op = CeilDiv(gap * kFetches, kGaps);
    if (op >= kFetches || op * kGaps / kFetches != gap) return;
    if (op < kFetchesOfA) {
      FetchA(op, half, block + 1, next);
    } else {
      FetchB(op - kFetchesOfA, 1 - half, block + half);
    }
  }

  // Half of the k of a fragment.
  LOCKSTEP_DEVICE void ReadA(int row, int half, LdsAddress slot) {
    const LdsAddress first = slot + LaneDigitsOffset(kLayout.Index(Lane())) + row * kUnitsOffset;
    Unroll<kDigits * kLaneChunks / 2>([&](int i) {
      const int digit = kDigits - 1 - i % kDigits;
      const int chunk = half * kLaneChunks / 2 + i / kDigits;
      SetPart(row_.digits[digit], chunk,
              ReadLds<kChunkBytes>(first + digit * kDigitPitch + chunk * kChunkPitch));
    });
  }

  LOCKSTEP_DEVICE void MeasureBlock(int block) {
    Digits of_b[kColumns];
    Floats<kLaneResults> units[kColumns];
    Unroll<kColumns>([&](int column) {
      of_b[column] =
          LoadDigits(BufferOf(b_[column], block), LaneDigitsOffset(kLayout.Index(Lane())));
      units[column] = LoadUnitsOfB(column, block);
    });
    Digits first_digits[kRows];
    float row_units[kRows];
    Unroll<kRows>([&](int row) {
      const RowPlace source = SourceOf(row * kFragmentRows + kLayout.Index(FreshLane()));
      const Buffer a = BufferOf(a_, block);
      first_digits[row] = LoadDigits(a, source.fragment + LaneDigitsOffset(source.row));
      row_units[row] = BitCast<float>(a.Load<4>(source.Unit()));
    });
    SchedBarrier();
    Unroll<kColumns>([&](int column) { of_b[column] = LeastMagnitudes(of_b[column]); });
    Unroll<kRows>([&](int row) {
      const Digits of_a = LeastMagnitudes(first_digits[row]);
      Unroll<kColumns>([&](int column) {
        const auto measures = Measure(of_b[column], of_a);
        Unroll<kLaneResults>([&](int i) {
          tile_.totals[column * kRows + row][i].AddSurplus(measures[i] - threshold_,
                                                           row_units[row] * units[column][i]);
        });
      });
    });
  }

  // Three ops take a quarter of a lane's results. They are even, as the vector unit is nearly full.
  static constexpr int kAdditionOps = 12;
  LOCKSTEP_DEVICE void AddPending(int op, int product) {
    Unroll<kLaneResults / 4>([&](int j) {
      const int i = op / 3 * (kLaneResults / 4) + j;
      Total& total = tile_.totals[product][i];
      auto& [parts, sum, units] = additions_[j];
      if (op % 3 == 0) parts = pending_.Parts(i);
      if (op % 3 == 1) {
        sum = DigitSums::Join(parts);
        units = pending_unit_ * column_units_[product / kRows][i];
        total.AddSum(sum, units);
      }
      if (op % 3 == 2)
        total.AddSurplus(__builtin_fmaf(__builtin_fabsf(sum), counts_, -due_), units);
    });
  }

  // Of the waves on a SIMD, the one that is behind goes first. Otherwise it would end the block
  // alone, and one wave cannot keep the matrix unit busy.
  static LOCKSTEP_DEVICE void FavourLaggard(int quarter) {
    if (quarter == 0) __builtin_amdgcn_s_setprio(3);
    if (quarter == 1) __builtin_amdgcn_s_setprio(2);
    if (quarter == 2) __builtin_amdgcn_s_setprio(1);
    if (quarter == 3) __builtin_amdgcn_s_setprio(0);
  }

  LOCKSTEP_DEVICE void MultiplyBlock(int block, LdsAddress slot, LdsAddress next) {
    constexpr int kProducts = kColumns * kRows;
    constexpr int kMmas = DigitSums::kMmas;
    Unroll<kProducts>([&](int product) __attribute__((always_inline, flatten)) {
      const int column = product / kRows;
      const int row = product % kRows;
      const bool is_last = product + 1 == kProducts;
      if (product % (kProducts / 4) == 0) FavourLaggard(product / (kProducts / 4));
      const auto unit = BitCast<float>(ReadLds<4>(UnitsIn(slot, row) + 4 * Lane()));
      DigitSums sums;
      Unroll<kMmas>([&](int mma) __attribute__((always_inline, flatten)) {
        SchedBarrier();
        sums.Multiply(mma, columns_[column], row_);
        SchedBarrier();
        FetchInGap(row * kMmas + mma, column, block, next);
        constexpr int kGaps = kMmas / kAdditionOps;
        if ((mma + 1) % kGaps == 0) AddPending(mma / kGaps, (product + kProducts - 1) % kProducts);
        if (mma == 0 && row + 1 == kRows) CommitA(column, next);
        if ((mma + 1) % (kMmas / 2) != 0) return;
        const int half = mma / (kMmas / 2);
        if (is_last && half == 0) {
          Staging::Wait<kFetchesOfB>();  // Those of B are later.
          LdsBarrier();
        }
        ReadA((row + 1) % kRows, half, is_last ? next : slot);
      });
      SchedBarrier();
      pending_ = sums;
      pending_unit_ = unit;
      if (product != 0) return;
      // The margins have the measured blocks already.
      counts_ = block < kMeasuredBlocks ? 0 : 1;
      due_ = block < kMeasuredBlocks ? 0 : threshold_;
    });
  }

  const GemmWork& work_;
  LdsAddress lds_;
  int blocks_;
  float threshold_;
  const char* a_;  // The first block of the first fragment.
  const char* b_[kColumns];
  int staged_from_;
  int staged_to_;
  int unit_from_;
  Staging staging_;

  Fragment row_;
  Fragment columns_[kColumns];
  Floats<kLaneResults> column_units_[kColumns] = {};
  // The last product, which has yet to be added.
  DigitSums pending_;
  float pending_unit_ = 0;
  struct {
    DigitSums::UpperAndLower parts;
    float sum;
    float units;
  } additions_[kLaneResults / 4];
  float counts_ = 0;
  float due_ = 0;
  Tile tile_;
};

LOCKSTEP_DEVICE void TiledWorkgroup() {
  const auto& params = KernelArgument<Params>();
  const GemmWork work = WideTile<kChip.tiled>::FindWork(params);
  if (work.IsSpare()) return;
  TiledWave(params, work, AllocateLds<TiledWave::kLdsBytes>()).Run();
}

}  // namespace lockstep::reproducible::gemm
