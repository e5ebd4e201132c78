// The attention kernels of gfx942: their tiles, their LDS and their table.
#pragma once

#include "common/device/layout.h"
#include "common/ops/attention/config.h"
#include "common/ops/attention/table.h"
#include "gfx942/kernels/chip.h"

namespace lockstep::gfx942 {

// Eight lanes read a chunk each from as many rows.
constexpr TileLayout KeyBlock(const AttentionConfig& config) {
  return {.rows = kBlockKeys,
          .row_bytes = config.RowBytes(KvSide::kKeys),
          .swizzle = Swizzle::Of(0b111, kChunkBytes)};
}

// V is transposed on its way in. A row is four keys, and a chunk has those of two channels. Lanes
// both write and read consecutive chunks.
constexpr TileLayout ValueBlock(const AttentionConfig& config) {
  return {.rows = kBlockKeys / 4, .row_bytes = 4 * config.RowBytes(KvSide::kValues)};
}

constexpr int AttentionSlotBytes(const AttentionConfig& config) {
  return KeyBlock(config).Bytes() + ValueBlock(config).Bytes();
}

constexpr int AttentionLdsBytes(const AttentionConfig& config) {
  return 2 * AttentionSlotBytes(config);
}

inline constexpr AttentionTiling kWideTile = {
    .waves = 8, .wave_rows = 32, .stage_keys = 32, .percent_of_peak = 84, .start_keys = 200};
// For too little work to balance in wide tiles, for kernels that need over 256 registers, and for
// rows too short to share among eight waves.
inline constexpr AttentionTiling kNarrowTile = {.waves = 4,
                                                .wave_rows = 32,
                                                .stage_keys = 32,
                                                .percent_of_peak = 78,
                                                .percent_alone = 65,
                                                .start_keys = 100,
                                                .streams_per_unit = 2};

// A wave should have 32 KiB in flight, as far as two blocks and its registers allow.
constexpr AttentionTiling StreamingTile(int blocks) {
  return {.waves = 1,
          .wave_rows = 16,
          .stage_keys = blocks * kBlockKeys,
          .streams_per_unit = 4,
          .streams = true};
}

constexpr AttentionTiling LatentTile(int rows, int per_unit) {
  return {.waves = 4,
          .wave_rows = rows,
          .stage_keys = 32,
          .streams_per_unit = per_unit,
          .waves_per_simd = per_unit};
}

inline constexpr AttentionCosts kAttentionCosts = {.xcds = kXcds,
                                                   .merge_keys = 1300,
                                                   .least_part_keys = 256,
                                                   .tiles_to_balance = 4,
                                                   .wave_size = kWaveSize};

}  // namespace lockstep::gfx942

#define LOCKSTEP_ATTENTION_64_KERNELS(X)                                             \
  LOCKSTEP_PREFILL_KERNELS(X, 64, decode, kRuns, StreamingTile(2))                   \
  LOCKSTEP_BF16_PREFILL_KERNEL(X, 64, fp8_decode, kRuns, StreamingTile(2), kChipFp8) \
  LOCKSTEP_PREFILL_KERNELS(X, 64, runs, kRuns, kNarrowTile)                          \
  LOCKSTEP_PREFILL_KERNELS(X, 64, paged, kPaged, kNarrowTile)                        \
  LOCKSTEP_BF16_PREFILL_KERNEL(X, 64, fp8, kRuns, kNarrowTile, kChipFp8)             \
  LOCKSTEP_PREFILL_KERNELS(X, 64, general, kGeneral, kNarrowTile)

#define LOCKSTEP_ATTENTION_128_KERNELS(X)                                              \
  LOCKSTEP_PREFILL_KERNELS(X, 128, decode, kRuns, StreamingTile(2))                    \
  LOCKSTEP_PREFILL_KERNELS(X, 128, fp8_decode, kRuns, StreamingTile(2), kChipFp8)      \
  LOCKSTEP_BF16_PREFILL_KERNEL(X, 128, dense, kDense, kWideTile)                       \
  LOCKSTEP_PREFILL_KERNELS(X, 128, runs, kRuns, kWideTile)                             \
  LOCKSTEP_BF16_PREFILL_KERNEL(X, 128, narrow, kRuns, kNarrowTile)                     \
  LOCKSTEP_PREFILL_KERNELS(X, 128, paged, kPaged, kNarrowTile)                         \
  LOCKSTEP_BF16_PREFILL_KERNEL(X, 128, cap, kRuns, WithCap(kNarrowTile))               \
  LOCKSTEP_BF16_PREFILL_KERNEL(X, 128, fp8, kRuns, kWideTile, kChipFp8)                \
  LOCKSTEP_BF16_PREFILL_KERNEL(X, 128, fp8_paged, kPaged, kNarrowTile, kChipFp8)       \
  LOCKSTEP_BF16_PREFILL_KERNEL(X, 128, fp8_qk, kRuns, kWideTile, kChipFp8, kChipFp8)   \
  LOCKSTEP_ATTENTION_KERNEL(X, prefill_bf16_80_runs, Bf16, 80, 96, kRuns, kNarrowTile) \
  LOCKSTEP_PREFILL_KERNELS(X, 96, runs, kRuns, kNarrowTile)                            \
  LOCKSTEP_PREFILL_KERNELS(X, 128, general, kGeneral, kWideTile)

#define LOCKSTEP_ATTENTION_192_KERNELS(X)                                            \
  LOCKSTEP_MHA_KERNELS(X, dense, kDense, kWideTile)                                  \
  LOCKSTEP_ATTENTION_KERNEL(X, mha_bf16_narrow, Bf16, 192, 128, kDense, kNarrowTile) \
  LOCKSTEP_MHA_KERNELS(X, general, kGeneral, kWideTile)

#define LOCKSTEP_ATTENTION_256_KERNELS(X)                                             \
  LOCKSTEP_PREFILL_KERNELS(X, 256, decode, kRuns, StreamingTile(1))                   \
  LOCKSTEP_BF16_PREFILL_KERNEL(X, 256, fp8_decode, kRuns, StreamingTile(2), kChipFp8) \
  LOCKSTEP_BF16_PREFILL_KERNEL(X, 256, dense, kDense, kNarrowTile)                    \
  LOCKSTEP_BF16_PREFILL_KERNEL(X, 256, runs, kRuns, kNarrowTile)                      \
  LOCKSTEP_PREFILL_KERNELS(X, 256, paged, kPaged, kNarrowTile)                        \
  LOCKSTEP_BF16_PREFILL_KERNEL(X, 256, fp8, kRuns, kNarrowTile, kChipFp8)             \
  LOCKSTEP_PREFILL_KERNELS(X, 256, general, kGeneral, kNarrowTile)

#define LOCKSTEP_ATTENTION_576_KERNELS(X)                               \
  LOCKSTEP_MLA_KERNEL(X, bf16, LatentTile(16, 1), kBf16)                \
  LOCKSTEP_MLA_KERNEL(X, bf16_wide, LatentTile(32, 1), kBf16)           \
  LOCKSTEP_MLA_KERNEL(X, e4m3fnuz, LatentTile(16, 1), kF8E4M3Fnuz)      \
  LOCKSTEP_MLA_KERNEL(X, e4m3fnuz_wide, LatentTile(32, 1), kF8E4M3Fnuz) \
  LOCKSTEP_MLA_KERNEL(X, e4m3, LatentTile(16, 1), kF8E4M3)
