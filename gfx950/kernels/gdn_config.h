// The gated delta net's kernels on gfx950, and their use of LDS. For host and device.
#pragma once

#include "common/data_type.h"
#include "common/device/layout.h"
#include "common/ops/gdn/config.h"
#include "common/ops/gdn/table.h"
#include "gfx950/kernels/chip.h"

namespace lockstep::gfx950 {

using GdnConfig = gdn::Config;

// The first half of the waves are producers, which copy, and the second consumers, which multiply.
inline constexpr int kGdnProducerThreads = gdn::kWaves * kWaveSize;
inline constexpr int kGdnScanThreads = 2 * kGdnProducerThreads;

// A chunk of so many channels of k, w or q. An LDS phase reads 16 bytes of 16 rows, or 32 of 8 rows
// transposed.
constexpr TileLayout GdnKeyPanel(int channels) {
  return {.rows = gdn::kChunk,
          .row_bytes = 2 * channels,
          .swizzle = Swizzle::Of(channels == 128 ? 0b0111 : 0b0110, 32) ^ Swizzle::Of(0b1000, 16)};
}

// The scan's tiles.
inline constexpr TileLayout kGdnKeyTile = GdnKeyPanel(gdn::kKeyDim);
inline constexpr TileLayout kGdnGateTile = {.rows = gdn::kChunk, .row_bytes = 4};
inline constexpr TileLayout kGdnKeyGateTile = {.rows = 1, .row_bytes = 4 * gdn::kKeyDim};

constexpr TileLayout GdnValueTile(int slice) {
  return {.rows = gdn::kChunk, .row_bytes = 2 * slice};
}

// Every tile has two slots.
constexpr int GdnScanLdsBytes(int slice) {
  return gdn::ExchangeBytes(slice) + 2 * (2 * kGdnKeyTile.Bytes() + GdnValueTile(slice).Bytes() +
                                          kGdnGateTile.Bytes() + kGdnKeyGateTile.Bytes());
}

// The whole operator's values. The groups of a wave read rows four apart.
constexpr TileLayout GdnValueRows(const GdnConfig& config) {
  return {.rows = gdn::kChunk,
          .row_bytes = 2 * config.Slice(),
          .swizzle = Swizzle::Of(0b1100, 2 * gdn::kTile * config.tiles)};
}

// Two slots with the longest k and q leave no room for them.
constexpr bool GdnBringsValues(const GdnConfig& config) {
  return config.key_dim < 256 || !config.HasOutputs();
}

constexpr gdn::SlotLayout GdnSlot(const GdnConfig& config) {
  return gdn::SlotLayout::Of(config, 2 * gdn::kChunk * config.key_dim,
                             GdnBringsValues(config) ? GdnValueRows(config).Bytes() : 0);
}

constexpr int GdnSlots(const GdnConfig& config) {
  return Min(3, kLdsBytes / GdnSlot(config).bytes);
}
constexpr int GdnLdsBytes(const GdnConfig& config) {
  return GdnSlots(config) * GdnSlot(config).bytes;
}

inline constexpr gdn::Chip kGdnChip = {.wave_size = kWaveSize,
                                       .xcds = kXcds,
                                       .launch_ns = 2700,
                                       .workgroup_ns = 5000,
                                       .chain_step_ns = 1450,
                                       .scan_contention = 0.7};

}  // namespace lockstep::gfx950

#define LOCKSTEP_GDN_SCAN_KERNELS(X) \
  X(gdn_scan_v64, 64, 1950)          \
  X(gdn_scan_v32, 32, 1400)          \
  X(gdn_scan_v16, 16, 1200)

#define LOCKSTEP_GDN_BF16_KERNELS(X)                                               \
  X(gdn_chunks_bf16_64, gdn::Pass::kOutputs, DataType::kBf16, 64, 1, 660, 900)     \
  X(gdn_chunks_bf16_128, gdn::Pass::kOutputs, DataType::kBf16, 128, 1, 1100, 1500) \
  X(gdn_chunks_bf16_256, gdn::Pass::kOutputs, DataType::kBf16, 256, 1, 1980, 2700) \
  X(gdn_maps_bf16_64, gdn::Pass::kMaps, DataType::kBf16, 64, 2, 780, 1170)         \
  X(gdn_maps_bf16_128, gdn::Pass::kMaps, DataType::kBf16, 128, 2, 1300, 1950)      \
  X(gdn_maps_bf16_256, gdn::Pass::kMaps, DataType::kBf16, 256, 1, 1560, 2340)

#define LOCKSTEP_GDN_F16_KERNELS(X)                                              \
  X(gdn_chunks_f16_64, gdn::Pass::kOutputs, DataType::kF16, 64, 1, 660, 900)     \
  X(gdn_chunks_f16_128, gdn::Pass::kOutputs, DataType::kF16, 128, 1, 1100, 1500) \
  X(gdn_chunks_f16_256, gdn::Pass::kOutputs, DataType::kF16, 256, 1, 1980, 2700) \
  X(gdn_maps_f16_64, gdn::Pass::kMaps, DataType::kF16, 64, 2, 780, 1170)         \
  X(gdn_maps_f16_128, gdn::Pass::kMaps, DataType::kF16, 128, 2, 1300, 1950)      \
  X(gdn_maps_f16_256, gdn::Pass::kMaps, DataType::kF16, 256, 1, 1560, 2340)
