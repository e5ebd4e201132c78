// Scales, rounds and stores a wave's accumulators.
//
// They pass through LDS one band of fragments at a time. That turns the matrix instruction's lane
// map into whole rows, so that stores are 16 bytes a lane and contiguous across lanes, and it lets
// one short loop serve every band and output type.
#pragma once

#include <cstdint>

#include "common/data_type.h"
#include "common/device/builtins.h"
#include "common/device/layout.h"
#include "common/device/number_formats.h"
#include "common/ops/gemm/config.h"
#include "common/ops/gemm/kernel/careful.h"
#include "common/ops/gemm/kernel/output.h"
#include "common/ops/gemm/kernel/work.h"
#include "common/ops/gemm/params.h"

namespace lockstep {

template <GemmConfig kConfig, int kWaveSize>
class Epilogue {
 public:
  // Starts loading the tile's scales and bias, so that the main loop hides their latency.
  LOCKSTEP_DEVICE Epilogue(const GemmParams& params, const GemmWork& work)
      : params_(params), work_(work) {
    if (kFetchesEarly && params.c.is_affine) Fetch(fetched_, ThreadId());
  }

  // Overwrites the workgroup's LDS, which every copy must have finished with. `lds_barrier` calls
  // the chip's LdsBarrier().
  template <typename Tile, typename LdsBarrier>
  LOCKSTEP_DEVICE void Store(Tile& tile, LdsAddress lds, LdsBarrier lds_barrier) const {
    const GemmOutput& c = params_.c;
    const int lane = LaneId<kWaveSize>();
    const LdsAddress vectors = lds + kTile.Waves() * kBand.Bytes();
    tile.Finish();
    lds_barrier();
    if (c.is_affine) {
      WriteScalesAndBias(vectors, work_.wave * kWaveSize + lane);
      lds_barrier();
    }
    const int m = work_.origin.row + work_.in_tile.row;
    const int n = work_.origin.column + work_.in_tile.column;
    Band band = {.origin = c.data + work_.output_batch * c.batch_stride + m * c.stride +
                           int64_t{n} * (IsNarrow(c.type) ? 2 : 4),
                 .rows = work_.m_end - m,
                 .columns = Min(params_.n - n, kColumns),
                 .acc = lds + work_.wave * kBand.Bytes(),
                 .row_scales = vectors + 4 * work_.in_tile.row,
                 .column_scales = vectors + 4 * (kTile.m + work_.in_tile.column)};
    if (band.columns <= 0) return;
    OverflowProbe probe;
#pragma nounroll
    for (int index = 0; index < Tile::kRows && band.rows > 0; ++index) {
      WriteBand(tile, index, band.acc, lane);
      // A wave's LDS accesses run in order, so its lanes need no barrier to exchange data.
      __builtin_amdgcn_wave_barrier();
      IsNarrow(c.type) ? StoreChunks<2>(band, lane, probe) : StoreChunks<4>(band, lane, probe);
      if (band.columns < kColumns) StoreRaggedColumns(band, lane, probe);
      __builtin_amdgcn_wave_barrier();
      CompilerFence();
      band.origin += kBand.rows * c.stride;
      band.rows -= kBand.rows;
      band.row_scales += 4 * kBand.rows;
    }
    if constexpr (kConfig.Kind().MayOverflow()) {
      if (AnyLane(probe.Fired(c.type))) [[unlikely]] {
        TakeCarefulPath(m, n, band.columns);
      }
    }
  }

 private:
  static constexpr GemmTiling kTile = kConfig.tile;
  static constexpr TileLayout kBand = kConfig.Band();
  static constexpr int kColumns = kConfig.B().wave_extent;
  static constexpr int kThreads = kTile.Waves() * kWaveSize;
  static constexpr int kPieces = CeilDiv(Max(kTile.m, kTile.n), kThreads);
  static constexpr int kScalesToBias = 4 * kTile.n;
  // Two waves to a SIMD have no registers to spare.
  static constexpr bool kFetchesEarly = kTile.Waves() <= 4;

  struct Fetched {
    FetchedNumber row_scale;
    FetchedNumber column_scale;
    FetchedNumber bias;
  };

  struct Band {
    char* origin;
    int rows;  // What remains of C, which may exceed the band.
    int columns;
    LdsAddress acc;
    LdsAddress row_scales;
    LdsAddress column_scales;
  };

  LOCKSTEP_DEVICE void TakeCarefulPath(int first_row, int first_column, int columns) const {
    const auto& params = FreshKernelArgument<GemmParams>();
    if (params.parts > 1) return;  // The reduction does it.
    // Lanes read what others have stored.
    __builtin_amdgcn_fence(__ATOMIC_SEQ_CST, "workgroup", "global");
    const int end = Min(work_.m_end, first_row + kConfig.A().wave_extent);
#pragma nounroll
    for (int row = first_row + LaneId<kWaveSize>(); row < end; row += kWaveSize) {
      RedoNonFinite(params, kConfig.Kind(), work_.batch, row, first_column, columns);
    }
  }

  LOCKSTEP_DEVICE void Fetch(Fetched (&to)[kPieces], int thread) const {
    const GemmOutput& c = params_.c;
    Unroll<kPieces>([&](int piece) {
      const int i = piece * kThreads + thread;
      const int row = Min(work_.origin.row + Min(i, kTile.m - 1), work_.m_end - 1);
      const int column = Min(work_.origin.column + Min(i, kTile.n - 1), params_.n - 1);
      to[piece] = {FetchVectorBits(c.row_scale, work_.batch, SourceRow(work_.a_indices, row)),
                   FetchVectorBits(c.column_scale, work_.batch, column),
                   FetchVectorBits(c.bias, work_.batch, column)};
    });
  }

  LOCKSTEP_DEVICE void WriteScalesAndBias(LdsAddress vectors, int thread) const {
    const GemmOutput& c = params_.c;
    Fetched late[kPieces];
    if constexpr (!kFetchesEarly) Fetch(late, thread);
    Unroll<kPieces>([&](int piece) {
      const int i = piece * kThreads + thread;
      const auto [row_scale, column_scale, bias] = (kFetchesEarly ? fetched_ : late)[piece];
      if (i < kTile.m) WriteLds(vectors + 4 * i, VectorValue(c.row_scale, row_scale, kNoScale));
      if (i >= kTile.n) return;
      const LdsAddress column = vectors + 4 * (kTile.m + i);
      WriteLds(column, VectorValue(c.column_scale, column_scale, kNoScale));
      WriteLds(column + kScalesToBias, VectorValue(c.bias, bias, kNoBias));
    });
  }

  template <typename Tile>
  static LOCKSTEP_DEVICE void WriteBand(const Tile& tile, int index, LdsAddress band, int lane) {
    static constexpr FragmentLayout kFragment = Tile::kFragment;
    constexpr int kChunks = kFragment.ResultRegisters() / 4;
    const LdsAddress mine =
        band + kBand.Offset({kFragment.Index(lane), 4 * kFragment.ResultRow(lane, 0)});
    Unroll<Tile::kRows>([&](int row) {
      if (row != index) return;
      Unroll<Tile::kColumns * kChunks>([&](int i) {
        const int column = i / kChunks * kFragment.extent + kFragment.ResultRow(0, i % kChunks * 4);
        WriteLds(mine + 4 * column, Part<kChunkBytes>(tile.Result(row, i / kChunks), i % kChunks));
      });
      // Differs between rows, or the compiler would merge them and copy accumulators to do so.
      asm volatile("" ::"n"(row) : "memory");
    });
  }

  template <int kRun>
  static LOCKSTEP_DEVICE Vector<float, kRun> ReadFloats(LdsAddress address) {
    constexpr int kBytes = Min(4 * kRun, kChunkBytes);
    Words<4 * kRun> words;
    Unroll<4 * kRun / kBytes>(
        [&](int i) { SetPart(words, i, ReadLds<kBytes>(address + i * kBytes)); });
    return BitCast<Vector<float, kRun>>(words);
  }

  // A run of each of kCount rows, kPitch apart. Results of i8 that stay integers keep their bits.
  template <int kRun, int kCount, int kPitch>
  LOCKSTEP_DEVICE void ReadResults(const Band& band, int row, int column,
                                   Vector<float, kRun> (&runs)[kCount]) const {
    Unroll<kCount>([&](int i) {
      runs[i] = ReadFloats<kRun>(band.acc + kBand.Offset({row + i * kPitch, 4 * column}));
    });
    if (!params_.c.is_affine) return;
    const auto column_scales = ReadFloats<kRun>(band.column_scales + 4 * column);
    const auto bias = ReadFloats<kRun>(band.column_scales + kScalesToBias + 4 * column);
    Unroll<kCount>([&](int i) {
      if constexpr (kConfig.input == DataType::kI8) {
        runs[i] = __builtin_convertvector(BitCast<Vector<int, kRun>>(runs[i]), Vector<float, kRun>);
      }
      const float row_scale = ReadFloats<1>(band.row_scales + 4 * (row + i * kPitch))[0];
      runs[i] = ScaleAndBias(runs[i], row_scale, column_scales, bias);
    });
  }

  template <DataType kType>
  static LOCKSTEP_DEVICE Words<kChunkBytes> Narrow(Vector<float, 8> run) {
    return {NarrowPair<kType>(run[0], run[1]), NarrowPair<kType>(run[2], run[3]),
            NarrowPair<kType>(run[4], run[5]), NarrowPair<kType>(run[6], run[7])};
  }

  // The whole chunks of the band, for elements of kSize bytes.
  template <int kSize>
  LOCKSTEP_DEVICE void StoreChunks(const Band& band, int lane, OverflowProbe& probe) const {
    constexpr int kRun = kChunkBytes / kSize;
    constexpr int kLanesPerRow = 2 << (31 - __builtin_clz(kColumns / kRun - 1));  // A power of two.
    constexpr int kRowsPerStore = kWaveSize / kLanesPerRow;
    // Few enough that their values leave the main loop's registers alone.
    constexpr int kStores = Min(4, kBand.rows / kRowsPerStore);
    const int column = lane % kLanesPerRow * kRun;
    const int64_t stride = params_.c.stride;
    const int rows = column + kRun <= band.columns ? band.rows : 0;
    char* address = band.origin + lane / kLanesPerRow * stride + column * kSize;
#pragma nounroll
    for (int top = 0; top < kBand.rows; top += kStores * kRowsPerStore) {
      const int row = top + lane / kLanesPerRow;
      Vector<float, kRun> runs[kStores];
      ReadResults<kRun, kStores, kRowsPerStore>(band, row, Min(column, kColumns - kRun), runs);
      Unroll<kStores>([&](int i) { probe.Add(runs[i]); });
      Words<kChunkBytes> chunks[kStores];
      if constexpr (kSize == 4) {
        Unroll<kStores>([&](int i) { chunks[i] = BitCast<Words<kChunkBytes>>(runs[i]); });
      } else if (params_.c.type == DataType::kF16) {
        Unroll<kStores>([&](int i) { chunks[i] = Narrow<DataType::kF16>(runs[i]); });
      } else {
        Unroll<kStores>([&](int i) { chunks[i] = Narrow<DataType::kBf16>(runs[i]); });
      }
      Unroll<kStores>([&](int i) {
        if (row + i * kRowsPerStore < rows) WriteGlobal(address, chunks[i]);
        address += kRowsPerStore * stride;
      });
    }
  }

  // Columns that do not fill a chunk: a lane for each row.
  LOCKSTEP_DEVICE void StoreRaggedColumns(const Band& band, int lane, OverflowProbe& probe) const {
    if (lane >= Min(band.rows, kBand.rows)) return;
    const int size = IsNarrow(params_.c.type) ? 2 : 4;
#pragma nounroll
    for (int column = band.columns & (size == 2 ? -8 : -4); column < band.columns; ++column) {
      Vector<float, 1> result[1];
      ReadResults<1, 1, 0>(band, lane, column, result);
      probe.Add(result[0][0]);
      StoreElement(band.origin + lane * params_.c.stride + column * size, params_.c.type,
                   BitCast<uint32_t>(result[0]));
    }
  }

  const GemmParams& params_;
  const GemmWork& work_;
  Fetched fetched_[kPieces] = {};
};

}  // namespace lockstep
