// The gated delta net's kernels on gfx1250, and their use of LDS. For host and device.
#pragma once

#include "common/device/layout.h"
#include "common/ops/gdn/config.h"
#include "common/ops/gdn/table.h"
#include "gfx1250/kernels/chip.h"

namespace lockstep::gfx1250 {

inline constexpr int kGdnThreads = gdn::kWaves * kWaveSize;

// A chunk of k, w, q or the factors. The padding puts 16 rows in different banks.
inline constexpr TileLayout kGdnWideTile = {
    .rows = gdn::kChunk, .row_bytes = gdn::kKeyBytes, .pad_bytes = 16};
inline constexpr TileLayout kGdnGateTile = {.rows = gdn::kChunk, .row_bytes = 4};
inline constexpr TileLayout kGdnKeyGateTile = {.rows = 1, .row_bytes = 4 * gdn::kKeyDim};
inline constexpr TileLayout kGdnScaleTile = {.rows = gdn::kChunk, .row_bytes = gdn::kScaleBytes};

constexpr TileLayout GdnValueTile(int slice) {
  return {.rows = gdn::kChunk, .row_bytes = 2 * slice};
}

constexpr int GdnWideTiles(gdn::Variant variant) { return variant == gdn::Variant::kScan ? 2 : 3; }

// Enough for the three tensor copies that a wave may have in flight.
constexpr int GdnSlots(gdn::Variant variant) { return variant == gdn::Variant::kScan ? 4 : 3; }

// A slot has the wide tiles, the values, and then the gates or the scales.
constexpr int GdnSlotBytes(gdn::Variant variant, int slice) {
  return GdnWideTiles(variant) * kGdnWideTile.Bytes() + GdnValueTile(slice).Bytes() +
         Max(kGdnGateTile.Bytes() + kGdnKeyGateTile.Bytes(), kGdnScaleTile.Bytes());
}

constexpr int GdnLdsBytes(gdn::Variant variant, int slice) {
  return Max(gdn::ExchangeBytes(slice) + GdnSlots(variant) * GdnSlotBytes(variant, slice),
             LdsForTensorRequests(kTensorCopiesInFlight * kMostRequestsPerCopy));
}

inline constexpr double kGdnContention = 0.7;  // See gdn::Kernel.

}  // namespace lockstep::gfx1250

#define LOCKSTEP_GDN_KERNELS(X) \
  X(scan_v64, Scan, 64, 1250)   \
  X(scan_v32, Scan, 32, 760)    \
  X(scan_v16, Scan, 16, 620)    \
  X(fused_v64, Fused, 64, 1750) \
  X(fused_v32, Fused, 32, 1220) \
  X(fused_v16, Fused, 16, 1100)
