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

// The keys of a block are read up to two blocks before its values.
constexpr int StagesRead(const AttentionConfig& config) { return 1 + 2 / config.StageBlocks(); }

// Direct loads land in two more slots. A general loader needs one, since it waits in registers.
constexpr int AttentionSlots(const AttentionConfig& config) {
  return StagesRead(config) + (config.IsGeneral() ? 1 : 2);
}

constexpr int AttentionSlotBytes(const AttentionConfig& config) {
  return config.tile.stage_keys * (config.qk_dim + config.v_dim) * 2;
}

constexpr int AttentionLdsBytes(const AttentionConfig& config) {
  return AttentionSlots(config) * AttentionSlotBytes(config);
}

inline constexpr AttentionTiling kWideTile = {
    .waves = 8, .wave_rows = 32, .stage_keys = 64, .percent_of_peak = 97};
// For too little work to balance in wide tiles, and for kernels that need over 256 registers.
inline constexpr AttentionTiling kNarrowTile = {
    .waves = 4, .wave_rows = 32, .stage_keys = 64, .percent_of_peak = 72};
inline constexpr AttentionTiling kShortStageTile = {
    .waves = 4, .wave_rows = 32, .stage_keys = 32, .percent_of_peak = 72};

inline constexpr AttentionCosts kAttentionCosts = {.xcds = kXcds,
                                                   .tile_start_keys = 96,
                                                   .part_keys_per_row = 2,
                                                   .merge_launch_keys = 128,
                                                   .least_part_keys = 256,
                                                   .tiles_to_balance = 4};

}  // namespace lockstep::gfx950

#define LOCKSTEP_ATTENTION_64_KERNELS(X)                    \
  LOCKSTEP_PREFILL_KERNELS(X, 64, dense, kDense, kWideTile) \
  LOCKSTEP_PREFILL_KERNELS(X, 64, paged, kPaged, kWideTile) \
  LOCKSTEP_PREFILL_KERNELS(X, 64, general, kGeneral, kWideTile)

#define LOCKSTEP_ATTENTION_128_KERNELS(X)                       \
  LOCKSTEP_PREFILL_KERNELS(X, 128, dense, kDense, kWideTile)    \
  LOCKSTEP_PREFILL_KERNELS(X, 128, paged, kPaged, kWideTile)    \
  LOCKSTEP_PREFILL_KERNELS(X, 128, narrow, kPaged, kNarrowTile) \
  LOCKSTEP_PREFILL_KERNELS(X, 128, general, kGeneral, kWideTile)

#define LOCKSTEP_ATTENTION_192_KERNELS(X)             \
  LOCKSTEP_MHA_KERNEL(X, dense, kDense, kWideTile)    \
  LOCKSTEP_MHA_KERNEL(X, narrow, kDense, kNarrowTile) \
  LOCKSTEP_MHA_KERNEL(X, general, kGeneral, kWideTile)

#define LOCKSTEP_ATTENTION_256_KERNELS(X)                          \
  LOCKSTEP_PREFILL_KERNELS(X, 256, dense, kDense, kShortStageTile) \
  LOCKSTEP_PREFILL_KERNELS(X, 256, paged, kPaged, kShortStageTile) \
  LOCKSTEP_PREFILL_KERNELS(X, 256, general, kGeneral, kShortStageTile)
