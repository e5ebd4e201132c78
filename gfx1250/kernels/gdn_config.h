// The gated delta net's kernels on gfx1250, and their use of LDS. For host and device.
#pragma once

#include "common/data_type.h"
#include "common/device/layout.h"
#include "common/ops/gdn/config.h"
#include "common/ops/gdn/table.h"
#include "gfx1250/kernels/chip.h"

namespace lockstep::gfx1250 {

using GdnConfig = gdn::Config;

inline constexpr int kGdnScanThreads = gdn::kWaves * kWaveSize;

// A chunk of so many channels of k, w or q. The padding puts 16 rows in different banks.
constexpr TileLayout GdnKeyPanel(int channels) {
  return {.rows = gdn::kChunk, .row_bytes = 2 * channels, .pad_bytes = 16};
}

// The scan's tiles.
inline constexpr TileLayout kGdnWideTile = GdnKeyPanel(gdn::kKeyDim);
inline constexpr TileLayout kGdnGateTile = {.rows = gdn::kChunk, .row_bytes = 4};
inline constexpr TileLayout kGdnKeyGateTile = {.rows = 1, .row_bytes = 4 * gdn::kKeyDim};

constexpr TileLayout GdnValueTile(int slice) {
  return {.rows = gdn::kChunk, .row_bytes = 2 * slice};
}

// Enough for the three tensor copies that a wave may have in flight.
inline constexpr int kGdnScanSlots = 4;

// A slot has k and w, the values, and then the gates.
constexpr int GdnScanSlotBytes(int slice) {
  return 2 * kGdnWideTile.Bytes() + GdnValueTile(slice).Bytes() + kGdnGateTile.Bytes() +
         kGdnKeyGateTile.Bytes();
}

constexpr int GdnScanLdsBytes(int slice) {
  return Max(gdn::ExchangeBytes(slice) + kGdnScanSlots * GdnScanSlotBytes(slice),
             LdsForTensorRequests(kTensorCopiesInFlight * kMostRequestsPerCopy));
}

// The whole operator's values. The halves of a wave read rows eight apart.
constexpr TileLayout GdnValueRows(const GdnConfig& config) {
  return {.rows = gdn::kChunk,
          .row_bytes = 2 * config.Slice(),
          .swizzle = Swizzle::Of(0b1000, 2 * gdn::kTile * config.tiles)};
}

constexpr int GdnPanel(const GdnConfig& config) { return Min(config.key_dim, 128); }

constexpr gdn::SlotLayout GdnSlot(const GdnConfig& config) {
  const int panels = config.key_dim / GdnPanel(config);
  return gdn::SlotLayout::Of(config, panels * GdnKeyPanel(GdnPanel(config)).Bytes(),
                             GdnValueRows(config).Bytes());
}

// Each pair of SIMDs has a port to LDS, and the two work at once only on different segments of it.
// So where a chunk fits a segment, each slot is one, and half the waves stay a chunk behind.
inline constexpr int kLdsSegmentBytes = 64 * 1024;

constexpr bool GdnStaggersWaves(const GdnConfig& config) {
  return GdnSlot(config).bytes <= kLdsSegmentBytes;
}
constexpr int GdnSlotPitch(const GdnConfig& config) {
  return Max(GdnSlot(config).bytes, kLdsSegmentBytes);
}
constexpr int GdnSlots(const GdnConfig& config) { return GdnStaggersWaves(config) ? 4 : 3; }
constexpr int GdnLdsBytes(const GdnConfig& config) {
  return GdnSlots(config) * GdnSlotPitch(config);
}

inline constexpr gdn::Chip kGdnChip = {.wave_size = kWaveSize,
                                       .xcds = kXcds,
                                       .launch_ns = 1200,
                                       .workgroup_ns = 2500,
                                       .chain_step_ns = 950,
                                       .scan_contention = 0.7};

}  // namespace lockstep::gfx1250

#define LOCKSTEP_GDN_SCAN_KERNELS(X) \
  X(gdn_scan_v64, 64, 1250)          \
  X(gdn_scan_v32, 32, 760)           \
  X(gdn_scan_v16, 16, 620)

#define LOCKSTEP_GDN_BF16_KERNELS(X)                                               \
  X(gdn_chunks_bf16_64, gdn::Pass::kOutputs, DataType::kBf16, 64, 1, 520, 540)     \
  X(gdn_chunks_bf16_128, gdn::Pass::kOutputs, DataType::kBf16, 128, 1, 860, 900)   \
  X(gdn_chunks_bf16_256, gdn::Pass::kOutputs, DataType::kBf16, 256, 1, 1550, 1620) \
  X(gdn_maps_bf16_64, gdn::Pass::kMaps, DataType::kBf16, 64, 2, 600, 630)          \
  X(gdn_maps_bf16_128, gdn::Pass::kMaps, DataType::kBf16, 128, 2, 1000, 1050)      \
  X(gdn_maps_bf16_256, gdn::Pass::kMaps, DataType::kBf16, 256, 1, 1200, 1260)

#define LOCKSTEP_GDN_F16_KERNELS(X)                                              \
  X(gdn_chunks_f16_64, gdn::Pass::kOutputs, DataType::kF16, 64, 1, 520, 540)     \
  X(gdn_chunks_f16_128, gdn::Pass::kOutputs, DataType::kF16, 128, 1, 860, 900)   \
  X(gdn_chunks_f16_256, gdn::Pass::kOutputs, DataType::kF16, 256, 1, 1550, 1620) \
  X(gdn_maps_f16_64, gdn::Pass::kMaps, DataType::kF16, 64, 2, 600, 630)          \
  X(gdn_maps_f16_128, gdn::Pass::kMaps, DataType::kF16, 128, 2, 1000, 1050)      \
  X(gdn_maps_f16_256, gdn::Pass::kMaps, DataType::kF16, 256, 1, 1200, 1260)
