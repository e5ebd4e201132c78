// The gated delta net's kernels on gfx942, and their use of LDS. For host and device.
#pragma once

#include "common/device/layout.h"
#include "common/ops/gdn/config.h"
#include "common/ops/gdn/table.h"
#include "gfx942/kernels/chip.h"

namespace lockstep::gfx942 {

inline constexpr int kGdnThreads = gdn::kWaves * kWaveSize;

// A chunk of k, w or q. Rows are read in chunks, and k's columns in dwords of rows four apart.
inline constexpr TileLayout kGdnKeyTile = {
    .rows = gdn::kChunk, .row_bytes = gdn::kKeyBytes, .swizzle = Swizzle::Of(0b111, 16)};

constexpr int GdnLdsBytes(gdn::Variant /*variant*/, int slice) {
  return 2 * kGdnKeyTile.Bytes() + gdn::ExchangeBytes(slice);
}

inline constexpr double kGdnContention = 0.7;  // See gdn::Kernel.

}  // namespace lockstep::gfx942

#define LOCKSTEP_GDN_KERNELS(X) \
  X(scan_v64, Scan, 64, 3400)   \
  X(scan_v32, Scan, 32, 1950)   \
  X(scan_v16, Scan, 16, 1550)   \
  X(fused_v64, Fused, 64, 4600) \
  X(fused_v32, Fused, 32, 2550) \
  X(fused_v16, Fused, 16, 1900)
