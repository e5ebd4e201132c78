// The attention kernels of gfx950: their tiles, their LDS and their table.
#pragma once

#include "common/device/layout.h"
#include "common/ops/attention/config.h"
#include "common/ops/attention/table.h"
#include "gfx950/kernels/chip.h"

namespace lockstep::gfx950 {

// A stage of K or V is a series of panels, each with 128 bytes of every row. One direct load then
// takes a whole cache line from each of eight rows.
inline constexpr int kPanelBytes = 128;

// Sixteen lanes read a chunk each from as many rows.
constexpr TileLayout KeyPanel(int rows) {
  return {.rows = rows, .row_bytes = kPanelBytes, .swizzle = Swizzle::Of(0b1110, kChunkBytes)};
}

// A transposing read takes 64 bytes from each of four rows.
constexpr TileLayout ValuePanel(int rows) {
  return {.rows = rows, .row_bytes = kPanelBytes, .swizzle = Swizzle::Of(0b10, 64)};
}

// The keys of a block are read up to two blocks before its values. So a stage of one block has the
// keys of the next, and two stages are read at a time.
inline constexpr int kStagesRead = 2;

// Direct loads land in two more slots. A loader that converts needs one: it waits in registers.
constexpr int AttentionSlots(const AttentionConfig& config) {
  return kStagesRead + (config.Converts() ? 1 : 2);
}

constexpr int AttentionSlotBytes(const AttentionConfig& config) {
  return config.tile.stage_keys *
         (config.RowBytes(KvSide::kKeys) + config.RowBytes(KvSide::kValues));
}

constexpr int AttentionLdsBytes(const AttentionConfig& config) {
  return AttentionSlots(config) * AttentionSlotBytes(config);
}

inline constexpr AttentionTiling kWideTile = {
    .waves = 8, .wave_rows = 32, .stage_keys = 64, .percent_of_peak = 92, .start_keys = 350};
// Several share a compute unit, and hide each other's start and end. That suits short tiles.
constexpr AttentionTiling NarrowTile(int per_unit) {
  return {.waves = 4,
          .wave_rows = 32,
          .stage_keys = 32,
          .percent_of_peak = per_unit > 1 ? 82 : 65,
          .percent_alone = 60,
          .start_keys = 300 / per_unit,
          .streams_per_unit = per_unit,
          .waves_per_simd = per_unit};
}

// For so few tiles that the longest sets the time. It gets a compute unit to itself.
inline constexpr AttentionTiling kLoneTile = {
    .waves = 4, .wave_rows = 32, .stage_keys = 64, .percent_of_peak = 72, .start_keys = 300};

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
          .waves_per_simd = 2};
}

inline constexpr AttentionCosts kAttentionCosts = {.xcds = kXcds,
                                                   .merge_keys = 1800,
                                                   .least_part_keys = 256,
                                                   .tiles_to_balance = 4,
                                                   .wave_size = kWaveSize};

}  // namespace lockstep::gfx950

#define LOCKSTEP_ATTENTION_64_KERNELS(X)                                             \
  LOCKSTEP_PREFILL_KERNELS(X, 64, decode, kRuns, StreamingTile(2))                   \
  LOCKSTEP_BF16_PREFILL_KERNEL(X, 64, fp8_decode, kRuns, StreamingTile(2), kChipFp8) \
  LOCKSTEP_PREFILL_KERNELS(X, 64, runs, kRuns, NarrowTile(3))                        \
  LOCKSTEP_PREFILL_KERNELS(X, 64, paged, kPaged, NarrowTile(3))                      \
  LOCKSTEP_BF16_PREFILL_KERNEL(X, 64, fp8, kRuns, NarrowTile(3), kChipFp8)           \
  LOCKSTEP_PREFILL_KERNELS(X, 64, general, kGeneral, kWideTile)

#define LOCKSTEP_ATTENTION_128_KERNELS(X)                                                \
  LOCKSTEP_PREFILL_KERNELS(X, 128, decode, kRuns, StreamingTile(2))                      \
  LOCKSTEP_PREFILL_KERNELS(X, 128, fp8_decode, kRuns, StreamingTile(2), kChipFp8)        \
  LOCKSTEP_BF16_PREFILL_KERNEL(X, 128, dense, kDense, kWideTile)                         \
  LOCKSTEP_PREFILL_KERNELS(X, 128, runs, kRuns, kWideTile)                               \
  LOCKSTEP_BF16_PREFILL_KERNEL(X, 128, narrow, kRuns, NarrowTile(2))                     \
  LOCKSTEP_BF16_PREFILL_KERNEL(X, 128, lone, kRuns, kLoneTile)                           \
  LOCKSTEP_PREFILL_KERNELS(X, 128, paged, kPaged, NarrowTile(2))                         \
  LOCKSTEP_BF16_PREFILL_KERNEL(X, 128, cap, kRuns, WithCap(kWideTile))                   \
  LOCKSTEP_BF16_PREFILL_KERNEL(X, 128, fp8, kRuns, kWideTile, kChipFp8)                  \
  LOCKSTEP_BF16_PREFILL_KERNEL(X, 128, fp8_paged, kPaged, NarrowTile(2), kChipFp8)       \
  LOCKSTEP_BF16_PREFILL_KERNEL(X, 128, fp8_qk, kRuns, kWideTile, kChipFp8, kChipFp8)     \
  LOCKSTEP_ATTENTION_KERNEL(X, prefill_bf16_80_runs, Bf16, 80, 96, kRuns, NarrowTile(2)) \
  LOCKSTEP_PREFILL_KERNELS(X, 96, runs, kRuns, NarrowTile(2))                            \
  LOCKSTEP_PREFILL_KERNELS(X, 128, general, kGeneral, kWideTile)

#define LOCKSTEP_ATTENTION_192_KERNELS(X)                                              \
  LOCKSTEP_MHA_KERNELS(X, dense, kDense, kWideTile)                                    \
  LOCKSTEP_ATTENTION_KERNEL(X, mha_bf16_narrow, Bf16, 192, 128, kDense, NarrowTile(2)) \
  LOCKSTEP_ATTENTION_KERNEL(X, mha_bf16_lone, Bf16, 192, 128, kDense, kLoneTile)       \
  LOCKSTEP_MHA_KERNELS(X, general, kGeneral, kWideTile)

#define LOCKSTEP_ATTENTION_256_KERNELS(X)                                             \
  LOCKSTEP_PREFILL_KERNELS(X, 256, decode, kRuns, StreamingTile(1))                   \
  LOCKSTEP_BF16_PREFILL_KERNEL(X, 256, fp8_decode, kRuns, StreamingTile(2), kChipFp8) \
  LOCKSTEP_BF16_PREFILL_KERNEL(X, 256, dense, kDense, NarrowTile(1))                  \
  LOCKSTEP_BF16_PREFILL_KERNEL(X, 256, runs, kRuns, NarrowTile(1))                    \
  LOCKSTEP_PREFILL_KERNELS(X, 256, paged, kPaged, NarrowTile(1))                      \
  LOCKSTEP_BF16_PREFILL_KERNEL(X, 256, fp8, kRuns, NarrowTile(1), kChipFp8)           \
  LOCKSTEP_PREFILL_KERNELS(X, 256, general, kGeneral, NarrowTile(1))

#define LOCKSTEP_ATTENTION_576_KERNELS(X)                       \
  LOCKSTEP_MLA_KERNEL(X, bf16, LatentTile(16, 1), kBf16)        \
  LOCKSTEP_MLA_KERNEL(X, bf16_wide, LatentTile(32, 1), kBf16)   \
  LOCKSTEP_MLA_KERNEL(X, e4m3, LatentTile(16, 2), kF8E4M3)      \
  LOCKSTEP_MLA_KERNEL(X, e4m3_wide, LatentTile(32, 2), kF8E4M3) \
  LOCKSTEP_MLA_KERNEL(X, e4m3fnuz, LatentTile(16, 2), kF8E4M3Fnuz)
