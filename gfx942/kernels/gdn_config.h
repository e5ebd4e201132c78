// The gated delta net's kernels on gfx942, and their use of LDS. For host and device.
#pragma once

#include "common/data_type.h"
#include "common/device/layout.h"
#include "common/ops/gdn/config.h"
#include "common/ops/gdn/table.h"
#include "gfx942/kernels/chip.h"

namespace lockstep::gfx942 {

using GdnConfig = gdn::Config;

inline constexpr int kGdnScanThreads = gdn::kWaves * kWaveSize;

// The scan's chunk of k or w. Rows are read in chunks, and k's columns in dwords of rows four
// apart.
inline constexpr TileLayout kGdnKeyTile = {
    .rows = gdn::kChunk, .row_bytes = gdn::kKeyBytes, .swizzle = Swizzle::Of(0b111, 16)};

constexpr int GdnScanLdsBytes(int slice) {
  return 2 * kGdnKeyTile.Bytes() + gdn::ExchangeBytes(slice);
}

// In the whole operator, steps take turns at two buffers. A step has a panel of k and q by rows, or
// of k by columns with the factors. The scales are needed throughout, so two chunks' follow.
constexpr int GdnPanel(const GdnConfig& config) { return config.key_dim == 128 ? 128 : 64; }

constexpr TileLayout GdnRowPanel(const GdnConfig& config) {
  return {
      .rows = gdn::kChunk, .row_bytes = 2 * GdnPanel(config), .swizzle = Swizzle::Of(0b111, 16)};
}

constexpr int GdnBufferBytes(const GdnConfig& config, int buffer) {
  const int sides = config.HasOutputs() ? 2 : 1;
  const int rows = sides * GdnRowPanel(config).Bytes();
  const int columns = GdnRowPanel(config).Bytes() + sides * gdn::kChunk * gdn::kFactorBytes;
  if (config.key_dim > GdnPanel(config)) return Max(rows, columns);
  return buffer == 0 ? rows : columns;
}

constexpr int GdnLdsBytes(const GdnConfig& config) {
  return GdnBufferBytes(config, 0) + GdnBufferBytes(config, 1) + 2 * gdn::kScaleTileBytes;
}

inline constexpr gdn::Chip kGdnChip = {.wave_size = kWaveSize,
                                       .xcds = kXcds,
                                       .launch_ns = 2700,
                                       .workgroup_ns = 6000,
                                       .chain_step_ns = 1750,
                                       .scan_contention = 0.7};

}  // namespace lockstep::gfx942

#define LOCKSTEP_GDN_SCAN_KERNELS(X) \
  X(gdn_scan_v64, 64, 3400)          \
  X(gdn_scan_v32, 32, 1950)          \
  X(gdn_scan_v16, 16, 1550)

#define LOCKSTEP_GDN_BF16_KERNELS(X)                                               \
  X(gdn_chunks_bf16_64, gdn::Pass::kOutputs, DataType::kBf16, 64, 1, 1080, 1860)   \
  X(gdn_chunks_bf16_128, gdn::Pass::kOutputs, DataType::kBf16, 128, 1, 1800, 3100) \
  X(gdn_chunks_bf16_256, gdn::Pass::kOutputs, DataType::kBf16, 256, 1, 3240, 5580) \
  X(gdn_maps_bf16_64, gdn::Pass::kMaps, DataType::kBf16, 64, 2, 1230, 1950)        \
  X(gdn_maps_bf16_128, gdn::Pass::kMaps, DataType::kBf16, 128, 2, 2050, 3250)      \
  X(gdn_maps_bf16_256, gdn::Pass::kMaps, DataType::kBf16, 256, 1, 2460, 3900)

#define LOCKSTEP_GDN_F16_KERNELS(X)                                              \
  X(gdn_chunks_f16_64, gdn::Pass::kOutputs, DataType::kF16, 64, 1, 1080, 1860)   \
  X(gdn_chunks_f16_128, gdn::Pass::kOutputs, DataType::kF16, 128, 1, 1800, 3100) \
  X(gdn_chunks_f16_256, gdn::Pass::kOutputs, DataType::kF16, 256, 1, 3240, 5580) \
  X(gdn_maps_f16_64, gdn::Pass::kMaps, DataType::kF16, 64, 2, 1230, 1950)        \
  X(gdn_maps_f16_128, gdn::Pass::kMaps, DataType::kF16, 128, 2, 2050, 3250)      \
  X(gdn_maps_f16_256, gdn::Pass::kMaps, DataType::kF16, 256, 1, 2460, 3900)
