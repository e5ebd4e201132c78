// Converts a wave's sums and stores them.
//
// Sums pass through LDS one band of fragments at a time. That turns the matrix instruction's lane
// map into whole rows, so that stores are 16 bytes a lane and contiguous across lanes, and it lets
// one short loop serve every band and output type.
#pragma once

#include <cstdint>

#include "common/data_type.h"
#include "common/gemm_config.h"
#include "common/kernel/builtins.h"
#include "common/kernel/gemm_tile.h"
#include "common/layout.h"
#include "common/number_formats.h"

namespace lockstep {

// The part of C that a band covers. The counts say what remains of C, and may exceed the band.
struct OutputBand {
  char* origin;
  int64_t stride;
  int rows;
  int columns;
};

// One chunk of output from the sums at `address`.
template <DataType kOutput>
LOCKSTEP_DEVICE Words<kChunkBytes> ReadOutputChunk(LdsAddress address) {
  if constexpr (SizeOf(kOutput) == 4) {
    return ReadLds<kChunkBytes>(address);
  } else {
    const auto low = BitCast<Vector<float, 4>>(ReadLds<kChunkBytes>(address));
    const auto high = BitCast<Vector<float, 4>>(ReadLds<kChunkBytes>(address + kChunkBytes));
    return {NarrowPair<kOutput>(low[0], low[1]), NarrowPair<kOutput>(low[2], low[3]),
            NarrowPair<kOutput>(high[0], high[1]), NarrowPair<kOutput>(high[2], high[3])};
  }
}

template <DataType kOutput, TileLayout kBand, int kWaveSize>
LOCKSTEP_DEVICE void StoreBand(LdsAddress band, const OutputBand& out, int lane) {
  constexpr int kSize = SizeOf(kOutput);
  constexpr int kRun = kChunkBytes / kSize;
  constexpr int kColumns = kBand.row_bytes / 4;
  constexpr int kLanesPerRow = kColumns / kRun;
  constexpr int kRowsPerStore = kWaveSize / kLanesPerRow;
  constexpr int kStores = kBand.rows / kRowsPerStore;
  const int row = lane / kLanesPerRow;
  const int column = lane % kLanesPerRow * kRun;

  Words<kChunkBytes> chunks[kStores];
  Unroll<kStores>([&](int i) {
    chunks[i] =
        ReadOutputChunk<kOutput>(band + kBand.Offset({row + i * kRowsPerStore, 4 * column}));
  });
  char* const first = out.origin + row * out.stride + column * kSize;
  const int rows_left = column + kRun <= out.columns ? out.rows - row : 0;
  Unroll<kStores>([&](int i) {
    if (i * kRowsPerStore < rows_left)
      WriteGlobal(first + i * kRowsPerStore * out.stride, chunks[i]);
  });

  // Columns that do not fill a chunk: a lane for each row.
  if (out.columns >= kColumns || lane >= Min(out.rows, kBand.rows)) return;
#pragma nounroll
  for (int ragged = out.columns / kRun * kRun; ragged < out.columns; ++ragged) {
    const uint32_t sum = ReadLds<4>(band + kBand.Offset({lane, 4 * ragged}))[0];
    char* const element = out.origin + lane * out.stride + ragged * kSize;
    if constexpr (kSize == 4) {
      WriteGlobal(element, sum);
    } else {
      WriteGlobal(element, static_cast<uint16_t>(NarrowPair<kOutput>(BitCast<float>(sum), 0)));
    }
  }
}

// Overwrites the workgroup's LDS, which every wave and every copy must have finished with.
template <GemmConfig kConfig, int kLdsBytes, typename Tile>
LOCKSTEP_DEVICE void StoreSums(const Tile& tile, const GemmWork& work, const GemmParams& params,
                               LdsAddress lds) {
  static constexpr FragmentLayout kFragment = Tile::kFragment;
  static constexpr TileLayout kBand = {
      .rows = kFragment.extent, .row_bytes = 4 * kConfig.B().wave_extent, .pad_bytes = kChunkBytes};
  static_assert(kConfig.tile.Waves() * kBand.Bytes() <= kLdsBytes);
  constexpr int kWaveSize = kFragment.wave_size;
  const int lane = LaneId<kWaveSize>();
  const LdsAddress band = lds + work.wave * kBand.Bytes();
  const LdsAddress mine =
      band + kBand.Offset({kFragment.Index(lane), 4 * kFragment.ResultRow(lane, 0)});

  const auto [m, n] = work.in_output;
  const bool narrow = params.output == DataType::kF16 || params.output == DataType::kBf16;
  OutputBand out = {params.c + m * params.c_stride + int64_t{n} * (narrow ? 2 : 4), params.c_stride,
                    params.m - m, params.n - n};
  if (out.columns <= 0) return;
#pragma nounroll
  for (int index = 0; index < Tile::kRows && out.rows > 0; ++index) {
    Unroll<Tile::kRows>([&](int row) {
      if (row != index) return;
      constexpr int kChunks = kFragment.ResultRegisters() / 4;
      Unroll<Tile::kColumns * kChunks>([&](int i) {
        const int column = i / kChunks * kFragment.extent + kFragment.ResultRow(0, i % kChunks * 4);
        WriteLds(mine + 4 * column, Part<kChunkBytes>(tile.Sums(row, i / kChunks), i % kChunks));
      });
      // Differs between rows, or the compiler would merge them and copy the sums to do so.
      asm volatile("" ::"n"(row) : "memory");
    });
    // A wave's LDS accesses run in order, so its lanes need no barrier to exchange data.
    __builtin_amdgcn_wave_barrier();
    if (kConfig.input == DataType::kI8 || !narrow) {
      StoreBand<DataType::kF32, kBand, kWaveSize>(band, out, lane);
    } else if (params.output == DataType::kF16) {
      StoreBand<DataType::kF16, kBand, kWaveSize>(band, out, lane);
    } else {
      StoreBand<DataType::kBf16, kBand, kWaveSize>(band, out, lane);
    }
    __builtin_amdgcn_wave_barrier();
    CompilerFence();
    out.origin += kBand.rows * out.stride;
    out.rows -= kBand.rows;
  }
}

}  // namespace lockstep
