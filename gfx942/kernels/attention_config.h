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
          .row_bytes = config.qk_dim * 2,
          .swizzle = Swizzle::Of(0b111, kChunkBytes)};
}

// V is transposed on its way in. A row is four keys, and a chunk has those of two channels. Lanes
// both write and read consecutive chunks.
constexpr TileLayout ValueBlock(const AttentionConfig& config) {
  return {.rows = kBlockKeys / 4, .row_bytes = config.v_dim / 2 * kChunkBytes};
}

constexpr int AttentionSlotBytes(const AttentionConfig& config) {
  return KeyBlock(config).Bytes() + ValueBlock(config).Bytes();
}

constexpr int AttentionLdsBytes(const AttentionConfig& config) {
  return 2 * AttentionSlotBytes(config);
}

inline constexpr AttentionTiling kWideTile = {
    .waves = 8, .wave_rows = 32, .stage_keys = 32, .percent_of_peak = 92};
// For too little work to balance in wide tiles, for kernels that need over 256 registers, and for
// rows too short to share among eight waves.
inline constexpr AttentionTiling kNarrowTile = {
    .waves = 4, .wave_rows = 32, .stage_keys = 32, .percent_of_peak = 80};

inline constexpr AttentionCosts kAttentionCosts = {.xcds = kXcds,
                                                   .tile_start_keys = 96,
                                                   .part_keys_per_row = 2,
                                                   .merge_launch_keys = 128,
                                                   .least_part_keys = 256,
                                                   .tiles_to_balance = 4};

}  // namespace lockstep::gfx942

#define LOCKSTEP_ATTENTION_64_KERNELS(X)                      \
  LOCKSTEP_PREFILL_KERNELS(X, 64, dense, kDense, kNarrowTile) \
  LOCKSTEP_PREFILL_KERNELS(X, 64, paged, kPaged, kNarrowTile) \
  LOCKSTEP_PREFILL_KERNELS(X, 64, general, kGeneral, kNarrowTile)

#define LOCKSTEP_ATTENTION_128_KERNELS(X)                       \
  LOCKSTEP_PREFILL_KERNELS(X, 128, dense, kDense, kWideTile)    \
  LOCKSTEP_PREFILL_KERNELS(X, 128, paged, kPaged, kWideTile)    \
  LOCKSTEP_PREFILL_KERNELS(X, 128, narrow, kPaged, kNarrowTile) \
  LOCKSTEP_PREFILL_KERNELS(X, 128, general, kGeneral, kWideTile)

#define LOCKSTEP_ATTENTION_192_KERNELS(X)             \
  LOCKSTEP_MHA_KERNEL(X, dense, kDense, kWideTile)    \
  LOCKSTEP_MHA_KERNEL(X, narrow, kDense, kNarrowTile) \
  LOCKSTEP_MHA_KERNEL(X, general, kGeneral, kWideTile)

#define LOCKSTEP_ATTENTION_256_KERNELS(X)                      \
  LOCKSTEP_PREFILL_KERNELS(X, 256, dense, kDense, kNarrowTile) \
  LOCKSTEP_PREFILL_KERNELS(X, 256, paged, kPaged, kNarrowTile) \
  LOCKSTEP_PREFILL_KERNELS(X, 256, general, kGeneral, kNarrowTile)
