// The GEMM that takes any transposes, tiles, alignment and order of scales, all chosen at run time.
// It gathers a step into LDS and then has the chip's own wave tile multiply it. There is no
// pipeline; its tile is small, so other workgroups hide part of the latency.
#pragma once

#include <cstdint>

#include "common/data_type.h"
#include "common/device/builtins.h"
#include "common/device/layout.h"
#include "common/ops/gemm/config.h"
#include "common/ops/gemm/kernel/epilogue.h"
#include "common/ops/gemm/kernel/gather.h"
#include "common/ops/gemm/kernel/scales.h"
#include "common/ops/gemm/kernel/work.h"
#include "common/ops/gemm/params.h"

namespace lockstep {

// One dword of a step's scales, never interleaved. Blocks past the end of k get the code 0.
template <GemmConfig kConfig>
LOCKSTEP_DEVICE uint32_t GatherScales(const ScaleWord<kConfig>& at, int step, int k) {
  const GemmScales& scales = at.scales;
  const int word = step * kConfig.ScaleWords() + at.word;
  if constexpr (kConfig.scaling == StepScaling::kBlock) {
    if (k == 0) return 0;
    const FetchedNumber scale = ReadF32OrBf16(
        scales.data + scales.RowOffset(at.row) + word * scales.word_stride, scales.is_bf16);
    return scale.high << 16 | scale.low;
  } else {
    const int blocks = k / (kMxBlock / Max(1, kConfig.ScaleWords()));
    const int row = at.row % kScaleGroupRows;
    const int64_t offset =
        scales.interleaved ? scales.RowOffset(at.row - row) + word / 2 * 2 * scales.word_stride +
                                 InterleavedScaleOffset(row, word % 2 * 4)
                           : scales.RowOffset(at.row) + word * scales.word_stride;
    const int pitch = scales.interleaved ? InterleavedScaleOffset(0, 1) : 1;
    if (4 * word >= blocks) return 0;
    uint32_t codes = 0;
    Unroll<4>([&](int i) {
      const int last = blocks - 1 - 4 * word;
      const uint32_t code = ReadGlobal<uint8_t>(scales.data + offset + Min(i, last) * pitch);
      codes |= (i <= last ? code : 0) << 8 * i;
    });
    return codes;
  }
}

// Both operands lie in LDS in kLayout. `lds_barrier` is as for Epilogue::Store().
template <GemmConfig kConfig, int kXcds, typename Tile, TileLayout kLayout, typename LdsBarrier>
LOCKSTEP_DEVICE void GeneralGemmWorkgroup(const GemmParams& params, LdsAddress lds,
                                          LdsBarrier lds_barrier) {
  constexpr int kWaveSize = Tile::kFragment.wave_size;
  constexpr int kThreads = kConfig.tile.Waves() * kWaveSize;
  using Copy = GatheringCopy<CopyPlan{kLayout, kThreads}, SizeOf(kConfig.input)>;
  using Scales = ScaleCursor<kConfig, kThreads>;
  static_assert(kConfig.tile.m == kConfig.tile.n);
  const GemmWork work = FindGemmWork<kConfig, kWaveSize, kXcds>(params);
  if (work.IsSpare()) return;
  const LdsAddress lds_b = lds + kLayout.Bytes();
  const LdsAddress lds_scales = lds_b + kLayout.Bytes();
  const auto copy = [&](const GemmInput& input, bool k_is_row, int first, int extent,
                        const int32_t* indices) {
    return Copy{input.data + work.batch * input.batch_stride, input,   k_is_row,  first, extent,
                work.k_end * SizeOf(kConfig.input),           indices, ThreadId()};
  };
  const Copy a =
      copy(params.a, params.a_is_transposed, work.origin.row, work.m_end, work.a_indices);
  const Copy b = copy(params.b, !params.b_is_transposed, work.origin.column, params.n, nullptr);
  const Epilogue<kConfig, kWaveSize> epilogue(params, work);
  Tile tile(params, work, lds, lds_b, lds_scales);

#pragma nounroll
  for (int step = work.first_step; step < work.first_step + work.steps; ++step) {
    lds_barrier();  // Every wave has read the last step.
    a.Fill(step, lds);
    b.Fill(step, lds_b);
    Unroll<Scales::kPieces>([&](int piece) {
      const auto at = ScaleWord<kConfig>::Of(piece * kThreads + ThreadId(), params, work);
      WriteLds(lds_scales + Scales::Destination(ThreadId(), piece),
               GatherScales(at, step, params.k));
    });
    lds_barrier();
    Unroll<Tile::kEarlyReads>([&](int i) { tile.ReadEarly(i); });
    Unroll<Tile::kLateReads>([&](int i) { tile.ReadLate(i); });
    Unroll<Tile::kMmas>([&](int i) { tile.Multiply(i); });
  }
  epilogue.Store(tile, lds, lds_barrier);
}

}  // namespace lockstep
