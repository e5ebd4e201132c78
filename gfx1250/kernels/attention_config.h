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
          .row_bytes = config.qk_dim == 192 ? 512 : config.qk_dim * 2,
          .pad_bytes = 16};
}

// Sixteen lanes of a transposing read take 32 bytes from each of eight rows.
constexpr TileLayout ValueStage(const AttentionConfig& config) {
  return {.rows = config.tile.stage_keys, .row_bytes = config.v_dim * 2, .pad_bytes = 32};
}

// The keys of a block are read two blocks before its values.
constexpr int StagesRead(const AttentionConfig& config) { return 1 + 2 / config.StageBlocks(); }

// Asynchronous copies land in two more slots, or three if a stage is too short to cover half the
// latency. A wave can have only three tensor copies in flight, so that is for the dense loader.
// A general loader needs one slot: it waits in registers.
constexpr int AttentionSlots(const AttentionConfig& config) {
  const bool is_deep = config.StageBlocks() == 1 && config.loader == KvLoader::kDense;
  return StagesRead(config) + (config.IsGeneral() ? 1 : is_deep ? 3 : 2);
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

// With fewer than 64 rows a wave, LDS can barely feed the matrix unit.
inline constexpr AttentionTiling kWideTile = {
    .waves = 4, .wave_rows = 64, .stage_keys = 64, .percent_of_peak = 80};
inline constexpr AttentionTiling kNarrowTile = {
    .waves = 4, .wave_rows = 32, .stage_keys = 64, .percent_of_peak = 66};
// With two copies a stage, one workgroup has too few bytes in flight for a call that only streams.
inline constexpr AttentionTiling kNarrowRunsTile = {
    .waves = 4, .wave_rows = 32, .stage_keys = 64, .percent_of_peak = 66, .streams_per_unit = 2};
inline constexpr AttentionTiling kShortStageTile = {
    .waves = 4, .wave_rows = 32, .stage_keys = 32, .percent_of_peak = 66};

inline constexpr AttentionCosts kAttentionCosts = {.xcds = kXcds,
                                                   .tile_start_keys = 96,
                                                   .part_keys_per_row = 2,
                                                   .merge_launch_keys = 128,
                                                   .least_part_keys = 256,
                                                   .tiles_to_balance = 4};

}  // namespace lockstep::gfx1250

#define LOCKSTEP_ATTENTION_64_KERNELS(X)                    \
  LOCKSTEP_PREFILL_KERNELS(X, 64, dense, kDense, kWideTile) \
  LOCKSTEP_PREFILL_KERNELS(X, 64, runs, kRuns, kWideTile)   \
  LOCKSTEP_PREFILL_KERNELS(X, 64, paged, kPaged, kWideTile) \
  LOCKSTEP_PREFILL_KERNELS(X, 64, general, kGeneral, kNarrowTile)

#define LOCKSTEP_ATTENTION_128_KERNELS(X)                          \
  LOCKSTEP_PREFILL_KERNELS(X, 128, dense, kDense, kWideTile)       \
  LOCKSTEP_PREFILL_KERNELS(X, 128, runs, kRuns, kWideTile)         \
  LOCKSTEP_PREFILL_KERNELS(X, 128, paged, kPaged, kWideTile)       \
  LOCKSTEP_PREFILL_KERNELS(X, 128, narrow, kRuns, kNarrowRunsTile) \
  LOCKSTEP_PREFILL_KERNELS(X, 128, general, kGeneral, kNarrowTile)

#define LOCKSTEP_ATTENTION_192_KERNELS(X)             \
  LOCKSTEP_MHA_KERNEL(X, dense, kDense, kWideTile)    \
  LOCKSTEP_MHA_KERNEL(X, narrow, kDense, kNarrowTile) \
  LOCKSTEP_MHA_KERNEL(X, general, kGeneral, kNarrowTile)

#define LOCKSTEP_ATTENTION_256_KERNELS(X)                          \
  LOCKSTEP_PREFILL_KERNELS(X, 256, dense, kDense, kShortStageTile) \
  LOCKSTEP_PREFILL_KERNELS(X, 256, runs, kRuns, kShortStageTile)   \
  LOCKSTEP_PREFILL_KERNELS(X, 256, paged, kPaged, kShortStageTile) \
  LOCKSTEP_PREFILL_KERNELS(X, 256, general, kGeneral, kShortStageTile)
