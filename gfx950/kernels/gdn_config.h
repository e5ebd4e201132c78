// The gated delta net's kernels on gfx950, and their use of LDS. For host and device.
#pragma once

#include "common/device/layout.h"
#include "common/ops/gdn/config.h"
#include "common/ops/gdn/table.h"
#include "gfx950/kernels/chip.h"

namespace lockstep::gfx950 {

// The first half of the waves are producers, which copy, and the second consumers, which multiply.
inline constexpr int kGdnProducerThreads = gdn::kWaves * kWaveSize;
inline constexpr int kGdnThreads = 2 * kGdnProducerThreads;

// A chunk of k, w or q. An LDS phase reads 16 bytes of 16 rows, or 32 of 8 rows transposed.
inline constexpr TileLayout kGdnKeyTile = {
    .rows = gdn::kChunk,
    .row_bytes = gdn::kKeyBytes,
    .swizzle = Swizzle::Of(0b0111, 32) ^ Swizzle::Of(0b1000, 16)};
inline constexpr TileLayout kGdnFactorTile = {
    .rows = gdn::kChunk, .row_bytes = gdn::kFactorBytes, .swizzle = Swizzle::Of(0b1111, 16)};
inline constexpr TileLayout kGdnGateTile = {.rows = gdn::kChunk, .row_bytes = 4};
inline constexpr TileLayout kGdnKeyGateTile = {.rows = 1, .row_bytes = 4 * gdn::kKeyDim};
inline constexpr TileLayout kGdnScaleTile = {.rows = gdn::kChunk, .row_bytes = gdn::kScaleBytes};

constexpr TileLayout GdnValueTile(int slice) {
  return {.rows = gdn::kChunk, .row_bytes = 2 * slice};
}

// Every tile has two slots.
constexpr int GdnLdsBytes(gdn::Variant variant, int slice) {
  const int others = variant == gdn::Variant::kScan
                         ? kGdnGateTile.Bytes() + kGdnKeyGateTile.Bytes()
                         : kGdnFactorTile.Bytes() + kGdnScaleTile.Bytes();
  return gdn::ExchangeBytes(slice) +
         2 * (2 * kGdnKeyTile.Bytes() + GdnValueTile(slice).Bytes() + others);
}

inline constexpr double kGdnContention = 0.7;  // See gdn::Kernel.

}  // namespace lockstep::gfx950

#define LOCKSTEP_GDN_KERNELS(X) \
  X(scan_v64, Scan, 64, 1950)   \
  X(scan_v32, Scan, 32, 1400)   \
  X(scan_v16, Scan, 16, 1200)   \
  X(fused_v64, Fused, 64, 3100) \
  X(fused_v32, Fused, 32, 1900) \
  X(fused_v16, Fused, 16, 1450)
