// The attention kernels of gfx1250: their tiles, their LDS and their table.
#pragma once

#include "common/device/layout.h"
#include "common/ops/attention/config.h"
#include "common/ops/attention/table.h"
#include "gfx1250/kernels/chip.h"

namespace lockstep::gfx1250 {

// Sixteen lanes read a chunk each from as many rows. The tensor DMA unit pads only after a power
// of two, so it fills a row of 192 channels up with zeros.
constexpr TileLayout KeyStage(const AttentionConfig& config) {
  return {.rows = config.tile.stage_keys,
          .row_bytes = config.qk_dim == 192 ? 512 : config.RowBytes(KvSide::kKeys),
          .pad_bytes = 16};
}

// Sixteen lanes of a transposing read take 32 bytes from each of eight rows.
constexpr TileLayout ValueStage(const AttentionConfig& config) {
  return {.rows = config.tile.stage_keys,
          .row_bytes = config.RowBytes(KvSide::kValues),
          .pad_bytes = 32};
}

// The keys of a block are read two blocks before its values.
constexpr int StagesRead(const AttentionConfig& config) { return 1 + 2 / config.StageBlocks(); }

// Asynchronous copies land in two more slots, or three if a stage is too short to cover half the
// latency. A wave can have only three tensor copies in flight, so that is for the dense loader.
// A loader that converts needs one slot: it waits in registers.
constexpr int AttentionSlots(const AttentionConfig& config) {
  const bool is_deep = config.StageBlocks() == 1 && config.loader == KvLoader::kDense;
  return StagesRead(config) + (config.Converts() ? 1 : is_deep ? 3 : 2);
}

constexpr int AttentionSlotBytes(const AttentionConfig& config) {
  return KeyStage(config).Bytes() + ValueStage(config).Bytes();
}

// A wave of the dense loader copies half a stage of K or of V. Two copies do that if one would be
// too large, or too large for two workgroups of 64 channels to share a WGP.
constexpr int DenseCopies(const AttentionConfig& config) {
  const int requests = TensorRequests(config.tile.stage_keys / 2, KeyStage(config).row_bytes);
  return requests > kMostRequestsPerCopy || config.qk_dim == 64 ? 2 : 1;
}

// The most that one wave has in flight. No row of V is longer than one of K.
constexpr int TensorRequestsInFlight(const AttentionConfig& config) {
  const int row_bytes = KeyStage(config).row_bytes;
  if (config.Converts()) return 0;
  if (config.loader == KvLoader::kRuns) {
    return kTensorCopiesInFlight * TensorRequests(config.WaveKeys(), row_bytes);
  }
  if (config.loader != KvLoader::kDense) return 0;
  const int copies = DenseCopies(config);
  return Min(kTensorCopiesInFlight, (AttentionSlots(config) - StagesRead(config)) * copies) *
         TensorRequests(config.tile.stage_keys / 2 / copies, row_bytes);
}

constexpr int AttentionLdsBytes(const AttentionConfig& config) {
  return Max(AttentionSlots(config) * AttentionSlotBytes(config),
             LdsForTensorRequests(TensorRequestsInFlight(config)));
}

// Two waves on a SIMD fill each other's gaps, which gains more than 64 rows a wave save in LDS
// reads. So that tile is for widths at which a compute unit holds as many of it as of the other.
inline constexpr AttentionTiling kWideTile = {
    .waves = 4, .wave_rows = 64, .stage_keys = 64, .percent_of_peak = 76, .start_keys = 400};
inline constexpr AttentionTiling kNarrowTile = {.waves = 4,
                                                .wave_rows = 32,
                                                .stage_keys = 64,
                                                .percent_of_peak = 62,
                                                .start_keys = 250,
                                                .streams_per_unit = 2};
// Eight waves share the widening of an fp8 cache.
inline constexpr AttentionTiling kEightWaveTile = {
    .waves = 8, .wave_rows = 32, .stage_keys = 64, .percent_of_peak = 70, .start_keys = 400};
inline constexpr AttentionTiling kShortStageTile = {
    .waves = 4, .wave_rows = 32, .stage_keys = 32, .percent_of_peak = 62, .start_keys = 250};

// A compute unit should have at least 64 KiB in flight.
constexpr AttentionTiling StreamingTile(int blocks, int per_unit = 4) {
  return {.waves = 1,
          .wave_rows = 16,
          .stage_keys = blocks * kBlockKeys,
          .streams_per_unit = per_unit,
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
                                                   .merge_keys = 1500,
                                                   .least_part_keys = 256,
                                                   .tiles_to_balance = 4,
                                                   .wave_size = kWaveSize};

}  // namespace lockstep::gfx1250

#define LOCKSTEP_ATTENTION_64_KERNELS(X)                                                \
  LOCKSTEP_PREFILL_KERNELS(X, 64, decode, kRuns, StreamingTile(2))                      \
  LOCKSTEP_BF16_PREFILL_KERNEL(X, 64, fp8_decode, kRuns, StreamingTile(2, 8), kChipFp8) \
  LOCKSTEP_PREFILL_KERNELS(X, 64, runs, kRuns, kWideTile)                               \
  LOCKSTEP_PREFILL_KERNELS(X, 64, paged, kPaged, kNarrowTile)                           \
  LOCKSTEP_BF16_PREFILL_KERNEL(X, 64, fp8, kRuns, kNarrowTile, kChipFp8)                \
  LOCKSTEP_PREFILL_KERNELS(X, 64, general, kGeneral, kShortStageTile)

#define LOCKSTEP_ATTENTION_128_KERNELS(X)                                                 \
  LOCKSTEP_PREFILL_KERNELS(X, 128, decode, kRuns, StreamingTile(2))                       \
  LOCKSTEP_PREFILL_KERNELS(X, 128, fp8_decode, kRuns, StreamingTile(1, 8), kChipFp8)      \
  LOCKSTEP_PREFILL_KERNELS(X, 128, runs, kRuns, kNarrowTile)                              \
  LOCKSTEP_PREFILL_KERNELS(X, 128, paged, kPaged, kNarrowTile)                            \
  LOCKSTEP_BF16_PREFILL_KERNEL(X, 128, cap, kRuns, WithCap(kNarrowTile))                  \
  LOCKSTEP_BF16_PREFILL_KERNEL(X, 128, fp8, kRuns, kEightWaveTile, kChipFp8)              \
  LOCKSTEP_BF16_PREFILL_KERNEL(X, 128, fp8_paged, kPaged, kEightWaveTile, kChipFp8)       \
  LOCKSTEP_BF16_PREFILL_KERNEL(X, 128, fp8_qk, kRuns, kEightWaveTile, kChipFp8, kChipFp8) \
  LOCKSTEP_ATTENTION_KERNEL(X, prefill_bf16_80_runs, Bf16, 96, 80, kRuns, kNarrowTile)    \
  LOCKSTEP_PREFILL_KERNELS(X, 96, runs, kRuns, kNarrowTile)                               \
  LOCKSTEP_PREFILL_KERNELS(X, 128, general, kGeneral, kShortStageTile)

#define LOCKSTEP_ATTENTION_192_KERNELS(X)                                            \
  LOCKSTEP_MHA_KERNELS(X, dense, kDense, kWideTile)                                  \
  LOCKSTEP_ATTENTION_KERNEL(X, mha_bf16_narrow, Bf16, 192, 128, kDense, kNarrowTile) \
  LOCKSTEP_MHA_KERNELS(X, general, kGeneral, kNarrowTile)

#define LOCKSTEP_ATTENTION_256_KERNELS(X)                                             \
  LOCKSTEP_PREFILL_KERNELS(X, 256, decode, kRuns, StreamingTile(1))                   \
  LOCKSTEP_BF16_PREFILL_KERNEL(X, 256, fp8_decode, kRuns, StreamingTile(1), kChipFp8) \
  LOCKSTEP_BF16_PREFILL_KERNEL(X, 256, dense, kDense, kShortStageTile)                \
  LOCKSTEP_BF16_PREFILL_KERNEL(X, 256, runs, kRuns, kShortStageTile)                  \
  LOCKSTEP_PREFILL_KERNELS(X, 256, paged, kPaged, kShortStageTile)                    \
  LOCKSTEP_BF16_PREFILL_KERNEL(X, 256, fp8, kRuns, kShortStageTile, kChipFp8)         \
  LOCKSTEP_PREFILL_KERNELS(X, 256, general, kGeneral, kShortStageTile)

#define LOCKSTEP_ATTENTION_576_KERNELS(X)                       \
  LOCKSTEP_MLA_KERNEL(X, bf16, LatentTile(16, 2), kBf16)        \
  LOCKSTEP_MLA_KERNEL(X, bf16_wide, LatentTile(32, 2), kBf16)   \
  LOCKSTEP_MLA_KERNEL(X, e4m3, LatentTile(16, 3), kF8E4M3)      \
  LOCKSTEP_MLA_KERNEL(X, e4m3_wide, LatentTile(32, 2), kF8E4M3) \
  LOCKSTEP_MLA_KERNEL(X, e4m3fnuz, LatentTile(16, 2), kF8E4M3Fnuz)
