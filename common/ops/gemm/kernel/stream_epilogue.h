// Adds up the accumulators of a team of streaming waves, in the order of k, and stores the results.
// They meet in LDS, so this split of k costs no launch and no workspace.
#pragma once

#include <cstdint>
#include <type_traits>

#include "common/data_type.h"
#include "common/device/builtins.h"
#include "common/device/layout.h"
#include "common/ops/gemm/config.h"
#include "common/ops/gemm/kernel/careful.h"
#include "common/ops/gemm/kernel/output.h"
#include "common/ops/gemm/kernel/stream_operand.h"
#include "common/ops/gemm/kernel/stream_work.h"
#include "common/ops/gemm/params.h"

namespace lockstep {

template <GemmConfig kConfig, typename Chip>
class StreamEpilogue {
  using Mma = Chip::Mma;
  static constexpr FragmentLayout kFragment = Mma::kLayout;
  static constexpr int kWaveSize = kFragment.wave_size;
  static constexpr StreamLds kLds = {kConfig, kWaveSize};
  static constexpr int kRowLoads = kLds.rows / kWaveSize;
  static constexpr int kColumnLoads = kLds.columns / kWaveSize;

 public:
  static constexpr int kRows = kConfig.tile.m / kStreamedRows;
  static constexpr int kColumns = kConfig.tile.n / kStreamedRows;
  using Accumulators = Mma::Accumulator[kRows][kColumns];

  // Starts loading the tile's scales and bias, so that the main loop hides their latency.
  LOCKSTEP_DEVICE StreamEpilogue(const StreamParams& params, const StreamWork& work, LdsAddress lds)
      : params_(params), work_(work), lds_(lds) {
    const GemmOutput& c = params.c;
    if (!c.is_affine) return;
    Unroll<kRowLoads>([&](int i) {
      const int row = Min(work.origin.row + i * kWaveSize + work.lane, work.m_end - 1);
      row_scales_[i] = FetchVectorBits(c.row_scale, work.batch, SourceRow(work.a_indices, row));
    });
    Unroll<kColumnLoads>([&](int i) {
      const int column = Min(work.origin.column + i * kWaveSize + work.lane, work.n_end - 1);
      column_scales_[i] = FetchVectorBits(c.column_scale, work.batch, column);
      bias_[i] = FetchVectorBits(c.bias, work.batch, column);
    });
  }

  // Every wave of the workgroup calls it.
  LOCKSTEP_DEVICE void Store(const Accumulators& acc) const {
    if (params_.c.is_affine) WriteScalesAndBias();
    const bool has_team = params_.shape.team_bits > 0;
    const int bands = CeilDiv<unsigned>(work_.m_end - work_.origin.row, kStreamedRows);
    OverflowProbe probe;
#pragma nounroll
    for (int band = 0; band < (kRows == 1 ? 1 : bands); ++band) {
      if (band > 0) has_team ? Chip::LdsBarrier() : LaneFence();
      WriteBand(acc, band);
      has_team ? Chip::LdsBarrier() : LaneFence();
      ForEachRun(band, [&](int row, int column) { probe.Add(StoreRunAt(band, row, column)); });
    }
    if (!kConfig.Kind().MayOverflow() || !probe.Fired(params_.c.type)) return;
    const auto& params = FreshKernelArgument<GemmParams>();
#pragma nounroll
    for (int band = 0; band < bands && params.parts == 1; ++band) {
      ForEachRun(band, [&](int row, int column) {
        const int first = work_.origin.column + column;
        RedoNonFinite(params, kConfig.Kind(), work_.batch,
                      work_.origin.row + band * kStreamedRows + row, first,
                      Min(work_.n_end - first, kSummedColumns));
      });
    }
  }

 private:
  using Sum = std::conditional_t<kConfig.input == DataType::kI8, uint32_t, float>;
  using Sums = Vector<Sum, kSummedColumns>;

  LOCKSTEP_DEVICE LdsAddress RowScale(int row) const { return lds_ + kLds.vectors + 4 * row; }
  LOCKSTEP_DEVICE LdsAddress ColumnScale(int column) const { return RowScale(kLds.rows + column); }
  LOCKSTEP_DEVICE LdsAddress Bias(int column) const { return ColumnScale(kLds.columns + column); }

  LOCKSTEP_DEVICE void WriteScalesAndBias() const {
    const GemmOutput& c = params_.c;
    Unroll<kRowLoads>([&](int i) {
      WriteLds(RowScale(i * kWaveSize + work_.lane),
               VectorValue(c.row_scale, row_scales_[i], kNoScale));
    });
    Unroll<kColumnLoads>([&](int i) {
      const int column = i * kWaveSize + work_.lane;
      WriteLds(ColumnScale(column), VectorValue(c.column_scale, column_scales_[i], kNoScale));
      WriteLds(Bias(column), VectorValue(c.bias, bias_[i], kNoBias));
    });
  }

  LOCKSTEP_DEVICE void WriteBand(const Accumulators& acc, int band) const {
    constexpr int kChunks = kFragment.ResultRegisters() / 4;
    const LdsAddress mine = lds_ + kLds.band.Offset({kFragment.Index(work_.lane),
                                                     4 * kFragment.ResultRow(work_.lane, 0)});
    Unroll<kRows>([&](int row) {
      if (row != band) return;
      Unroll<kColumns * kChunks>([&](int i) {
        typename Mma::Accumulator sums = acc[row][i / kChunks];
        if constexpr (Mma::kAccumulatorFactor != 1) sums *= Mma::kAccumulatorFactor;
        WriteLds(mine + 4 * (i / kChunks * kStreamedRows + i % kChunks * 4),
                 Part<kChunkBytes>(sums, i % kChunks));
      });
      // Differs between rows, or the compiler would merge them and copy accumulators to do so.
      asm volatile("" ::"n"(row) : "memory");
    });
  }

  // Deals a band's runs of columns out to the team's lanes.
  template <typename Use>
  LOCKSTEP_DEVICE void ForEachRun(int band, const Use& use) const {
    constexpr int kRuns = kConfig.tile.n / kSummedColumns;
    const int rows = Min(work_.m_end - work_.origin.row - band * kStreamedRows, kStreamedRows);
    const int column = work_.lane % kRuns * kSummedColumns;
    if (column >= work_.n_end - work_.origin.column) return;
#pragma nounroll
    for (int row = (work_.member * kWaveSize + work_.lane) / kRuns; row < rows;
         row += (kWaveSize / kRuns) << params_.shape.team_bits) {
      use(row, column);
    }
  }

  // Returns it, before any narrowing.
  LOCKSTEP_DEVICE SummedRun StoreRunAt(int band, int row, int column) const {
    const GemmOutput& c = params_.c;
    const LdsAddress first = lds_ - work_.member * kLds.bytes + kLds.band.Offset({row, 4 * column});
    const auto part = [&](int member) {
      return BitCast<Sums>(ReadLds<kChunkBytes>(first + member * kLds.bytes));
    };
    Sums total = part(0);
    Unroll<__builtin_ctz(kConfig.tile.Waves())>([&](int bit) {
      if (bit >= params_.shape.team_bits) return;
      Unroll<kConfig.tile.Waves() / 2>([&](int i) {
        if (i < 1 << bit) total += part((1 << bit) + i);
      });
    });
    auto result = BitCast<SummedRun>(total);
    row += band * kStreamedRows;
    if (c.is_affine) {
      result = ScaleAndBias(AsFloats<Sum>(total), BitCast<float>(ReadLds<4>(RowScale(row))),
                            BitCast<SummedRun>(ReadLds<kChunkBytes>(ColumnScale(column))),
                            BitCast<SummedRun>(ReadLds<kChunkBytes>(Bias(column))));
    }
    column += work_.origin.column;
    StoreRun(ElementOf(c, work_.output_batch, work_.origin.row + row, column), c.type, result,
             work_.n_end - column);
    return result;
  }

  const StreamParams& params_;
  const StreamWork& work_;
  LdsAddress lds_;
  FetchedNumber row_scales_[kRowLoads];
  FetchedNumber column_scales_[kColumnLoads];
  FetchedNumber bias_[kColumnLoads];
};

}  // namespace lockstep
