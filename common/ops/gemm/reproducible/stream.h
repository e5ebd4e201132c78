// Reproducible GEMM for few rows.
//
// The waves of a workgroup share a tile, and in each round each takes one block of k. A wave slices
// that block of A's fragments, which it keeps, and then that of one fragment of B after another.
// After each of those, the waves leave their sums in LDS, and a thread for each result adds them in
// the order of the blocks. Loads run ahead of all this:
//
//   A(0) .. A(last) | B(0), multiply | barrier, add | B(1), multiply | barrier, add | ..
#pragma once

#include "common/device/builtins.h"
#include "common/device/layout.h"
#include "common/ops/gemm/kernel/groups.h"
#include "common/ops/gemm/kernel/work.h"
#include "common/ops/gemm/reproducible/chip.h"
#include "common/ops/gemm/reproducible/config.h"
#include "common/ops/gemm/reproducible/digits.h"
#include "common/ops/gemm/reproducible/fetch.h"
#include "common/ops/gemm/reproducible/results.h"

namespace lockstep::reproducible::gemm {

template <ChipConfig::Tile kTile>
class StreamingWave {
  static constexpr int kRows = kTile.rows / kFragmentRows;
  // The results of one fragment of B are numbered in the order in which a wave writes them.
  static constexpr int kResults = kTile.rows * kFragmentRows;
  // A wave's fragments of B on their way. With few rows it takes 16 in all to keep memory busy.
  static constexpr int kSets = kRows == 1 ? 16 / kTile.waves : 1;
  using TileResults = Results<kTile>;

  // LDS has each wave's stored fragment, the exchange, and the totals. In the exchange, each wave
  // leaves a sum and its units for each result, and the first waves their measures.
  static constexpr int kSumsBytes = 8 * kResults;
  static constexpr int kMeasuresBytes = kMeasuredBlocks * 4 * kResults;
  static constexpr int kTotalsBytes = sizeof(Total) * kTile.rows * kTile.columns;
  static constexpr int kExchangeBytes = kTile.waves * kSumsBytes + kMeasuresBytes;
  // Two exchanges take turns if they fit, and a wave then slices its next fragment before it waits
  // for the others. Otherwise its sums take the place of its fragment, which needs a second
  // barrier.
  static constexpr bool kTakesTurns =
      kTile.waves * kStoredBytes + 2 * kExchangeBytes + kTotalsBytes <= LOCKSTEP_CHIP::kLdsBytes;
  static constexpr int kOwnPitch = kTakesTurns ? kStoredBytes : Max(kStoredBytes, kSumsBytes);
  static constexpr int kSumsPitch = kTakesTurns ? kSumsBytes : kOwnPitch;
  static constexpr int kExchange = kTakesTurns ? kTile.waves * kOwnPitch : 0;
  static constexpr int kTotals =
      kTile.waves * kOwnPitch + (kTakesTurns ? 2 * kExchangeBytes : kMeasuresBytes);
  static_assert(TileResults::kBytes <= kTile.waves * kOwnPitch && kMeasuredBlocks <= kTile.waves);

 public:
  static constexpr int kLdsBytes = kTotals + kTotalsBytes;

  LOCKSTEP_DEVICE StreamingWave(const Params& params, const GemmWork& work, LdsAddress lds)
      : params_(params),
        work_(work),
        a_(Operand::Of(params, /*is_b=*/false, work.batch)),
        b_(Operand::Of(params, /*is_b=*/true, work.batch)),
        lds_(lds),
        blocks_(Pinned(params.blocks)),
        threshold_(Pinned(params.threshold)),
        rows_(CeilDiv<unsigned>(Min(work.m_end - work.origin.row, kTile.rows), kFragmentRows)),
        columns_(Pinned(CeilDiv<unsigned>(Min(params.n - work.origin.column, params.tile_columns),
                                          kFragmentRows))),
        of_b_(b_, work.origin.column) {
    Unroll<kRows>([&](int i) {
      const int row = work.origin.row + i * kFragmentRows + kLayout.Index(Lane());
      sources_[i] = Min(row, work.m_end - 1);
    });
    if (work.a_indices != nullptr) [[unlikely]] {
      Unroll<kRows>([&](int i) { sources_[i] = ReadIndex(work.a_indices, sources_[i]); });
    }
  }

  LOCKSTEP_DEVICE void Run() {
    blocks_ > 0 ? MultiplyAll() : ClearTotals();
    const TileResults results(params_, work_, columns_ * kFragmentRows, lds_);
#pragma nounroll
    for (int column = 0; column < columns_; ++column) {
      ForOwned([&](unsigned result) {
        const int lane = result / 2 % kWaveSize;
        const int pair = result / 2 / kWaveSize;
        const int row = pair / (kLaneResults / 2) * kFragmentRows +
                        kLayout.ResultRow(lane, pair % (kLaneResults / 2) * 2 + result % 2);
        WriteLds(results.At(row, column * kFragmentRows + kLayout.Index(lane)),
                 BitCast<Total>(ReadLds<8>(TotalAt(column, result))).Result());
      });
    }
    results.Finish();
  }

 private:
  LOCKSTEP_DEVICE void ClearTotals() const {
#pragma nounroll
    for (int column = 0; column < columns_; ++column)
      ForOwned([&](int result) { WriteLds(TotalAt(column, result), Floats<2>(0)); });
  }

  LOCKSTEP_DEVICE void MultiplyAll() {
    FetchA(0, work_.wave);
    Unroll<kSets>([&](int set) { FetchB(set, set, work_.wave); });
    ClearTotals();
#pragma nounroll
    for (int block = work_.wave; block - work_.wave < blocks_; block += kTile.waves) {
#pragma nounroll
      for (int row = 0; row < (kRows == 1 ? 1 : rows_); ++row) TakeA(row, block);
      int column = 0;
#pragma nounroll
      do {
        Unroll<kSets>([&](int set) { TakeB(set, column + set, block); });
        column += kSets;
      } while (column < columns_);
    }
    if constexpr (kTakesTurns) AddPending();
  }

  LOCKSTEP_DEVICE Place PlaceOfA(int row, int block) const {
    int source = 0;
    Unroll<kRows>([&](int i) { source |= i == row ? sources_[i] : 0; });
    return {work_.origin.row + row * kFragmentRows, work_.m_end, block, work_.a_indices != nullptr,
            source};
  }

  LOCKSTEP_DEVICE void FetchA(int row, int block) {
    const Place place = PlaceOfA(row, block);
    fetched_a_.Fetch(a_, place, Chunks::Of(a_, place));
  }

  LOCKSTEP_DEVICE void FetchB(int set, int column, int block) {
    const bool exists = column < columns_ && block < blocks_;
    fetched_b_[set].Fetch(b_, of_b_.PlaceOf(b_, column, block),
                          of_b_.ChunksOf(b_, column, block, exists));
  }

  LOCKSTEP_DEVICE void TakeA(int row, int block) {
    if (block >= blocks_) [[unlikely]]
      return;
    const FetchedNumber scales = fetched_a_.Commit(a_, PlaceOfA(row, block), OwnLds());
    const bool is_last = kRows == 1 || row + 1 == rows_;
    if (const int next = is_last ? block + kTile.waves : block; next < blocks_)
      FetchA(is_last ? 0 : row + 1, next);
    const Fragment fragment = SliceStored(a_, scales, OwnLds());
    const Floats<kLaneResults> units = UnitsAlongResults(fragment);
    Unroll<kRows>([&](int i) {
      if (kRows > 1 && i != row) return;
      CompilerFence();  // Or each register would take a select.
      kept_[i] = fragment;
      kept_units_[i] = units;
    });
  }

  LOCKSTEP_DEVICE void TakeB(int set, int column, int block) {
    const bool has_column = set == 0 || column < columns_;
    const bool exists = has_column && block < blocks_;
    FetchedNumber scales;
    if (exists) [[likely]] {
      scales = fetched_b_[set].Commit(b_, of_b_.PlaceOf(b_, column, block), OwnLds());
    }
    const bool is_last = column - set + kSets >= columns_;
    FetchB(set, is_last ? set : column + kSets, is_last ? block + kTile.waves : block);
    if (!has_column) [[unlikely]]
      return;
    if (exists) [[likely]] {
      const Fragment fragment = SliceStored(b_, scales, OwnLds());
      if constexpr (kTakesTurns) {
        // The compiler would leave the slicing until after the wait.
        Unroll<kDigits * kLaneValues / 4>(
            [&](int i) { PrecomputePerLane(fragment.digits[i % kDigits][i / kDigits]); });
        AddPending();
      }
      Multiply(fragment, block);
    } else [[unlikely]] {
      if constexpr (kTakesTurns) AddPending();
      // This leaves any total as it is.
      Unroll<kRows * kLaneResults / 2>([&](int pair) {
        WriteLds(SumAt(work_.wave, FirstOfPair(pair)), Floats<4>{0, -0.0F, 0, -0.0F});
      });
    }
    SignalLds();
    pending_ = {.column = column, .is_first = block < kTile.waves};
    if constexpr (kTakesTurns) return;
    AddPending();
    LdsBarrier();
  }

  LOCKSTEP_DEVICE void AddPending() {
    if (pending_.column < 0) [[unlikely]]
      return;
    AwaitLds();
    ForOwned([&](int result) { AddRound(pending_.column, result, pending_.is_first); });
    if constexpr (kTakesTurns) turn_ = kExchangeBytes - turn_;
  }

  LOCKSTEP_DEVICE void Multiply(const Fragment& b, int block) const {
    const auto for_rows = [&](const auto& body) {
      Unroll<kRows>([&](int row) {
        if (row == 0 || row < rows_) body(row);
      });
    };
    for_rows([&](int row) {
      DigitSums sums;
      Unroll<DigitSums::kMmas>([&](int mma) { sums.Multiply(mma, kept_[row], b); });
      Unroll<kLaneResults / 2>([&](int i) {
        WriteLds(SumAt(work_.wave, FirstOfPair(row * kLaneResults / 2 + i)),
                 Floats<4>{sums.Sum(2 * i), kept_units_[row][2 * i] * b.unit, sums.Sum(2 * i + 1),
                           kept_units_[row][2 * i + 1] * b.unit});
      });
    });
    if (block >= kMeasuredBlocks) [[likely]]
      return;
    const Digits of_b = LeastMagnitudes(b.digits[0]);
    for_rows([&](int row) {
      Digits of_a;  // Pinned, or every wave would work on them before the loop.
      Unroll<kLaneValues / 4>([&](int i) { of_a[i] = PinnedPerLane(kept_[row].digits[0][i]); });
      const auto measures = Measure(LeastMagnitudes(of_a), of_b);
      Unroll<kLaneResults / 2>([&](int i) {
        WriteLds(MeasureAt(block, FirstOfPair(row * kLaneResults / 2 + i)), Part<8>(measures, i));
      });
    });
  }

  LOCKSTEP_DEVICE void AddRound(int column, int result, bool is_first) const {
    const LdsAddress address = TotalAt(column, result);
    auto total = BitCast<Total>(ReadLds<8>(address));
    Floats<2> blocks[kTile.waves];
    Unroll<kTile.waves>(
        [&](int wave) { blocks[wave] = BitCast<Floats<2>>(ReadLds<8>(SumAt(wave, result))); });
    float least[kTile.waves];
    Unroll<kTile.waves>([&](int wave) { least[wave] = __builtin_fabsf(blocks[wave][0]); });
    if (is_first) {
      // A block that does not exist takes the measure of another, which its units of 0 cancel.
      Unroll<kMeasuredBlocks>([&](int block) {
        least[block] = *LdsPointer<float>(MeasureAt(Min(block, blocks_ - 1), result));
      });
    }
    Unroll<kTile.waves>([&](int wave) {
      total.AddSum(blocks[wave][0], blocks[wave][1]);
      total.AddSurplus(least[wave] - threshold_, blocks[wave][1]);
    });
    WriteLds(address, BitCast<Floats<2>>(total));
  }

  template <typename Body>
  LOCKSTEP_DEVICE void ForOwned(const Body& body) const {
#pragma nounroll
    for (int first = work_.wave * kWaveSize; first < rows_ * (kResults / kRows);
         first += kChip.Threads(kTile))
      body(first + Lane());
  }

  static LOCKSTEP_DEVICE int FirstOfPair(int pair) { return 2 * (pair * kWaveSize + Lane()); }
  LOCKSTEP_DEVICE LdsAddress OwnLds() const { return lds_ + work_.wave * kOwnPitch; }
  LOCKSTEP_DEVICE LdsAddress SumAt(int wave, int result) const {
    return lds_ + kExchange + turn_ + wave * kSumsPitch + 8 * result;
  }
  LOCKSTEP_DEVICE LdsAddress MeasureAt(int block, int result) const {
    return SumAt(kTile.waves, 0) + 4 * (block * kResults + result);
  }
  LOCKSTEP_DEVICE LdsAddress TotalAt(int column, int result) const {
    return lds_ + kTotals + 8 * (column * kResults + result);
  }

  const Params& params_;
  const GemmWork& work_;
  Operand a_;
  Operand b_;
  LdsAddress lds_;
  int turn_ = 0;  // In bytes.
  // What the exchange holds.
  struct {
    int column = -1;
    bool is_first = false;
  } pending_;
  int blocks_;
  float threshold_;
  int rows_;  // In fragments, as the next.
  int columns_;
  Columns of_b_;
  int sources_[kRows];
  FetchedFragment fetched_a_;
  FetchedFragment fetched_b_[kSets];
  Fragment kept_[kRows];
  Floats<kLaneResults> kept_units_[kRows];
};

template <ChipConfig::Tile kTile>
LOCKSTEP_DEVICE void StreamingWorkgroup(const Params& params) {
  PrefetchKernelArgument<sizeof(Params)>();
  const GemmWork work = FindTile<kWaveSize, kXcds, kTile.rows>(
      params, {kTile.rows, params.tile_columns},
      {CeilDiv(params.m, kTile.rows), params.tiles_across}, kGemmStepBytes);
  if (work.IsSpare()) return;
  using Wave = StreamingWave<kTile>;
  Wave(params, work, AllocateLds<Wave::kLdsBytes>()).Run();
}

}  // namespace lockstep::reproducible::gemm
