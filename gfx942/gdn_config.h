// The gated delta net's kernels on gfx942, and their use of LDS. For host and device.
#pragma once

#include "common/gdn_config.h"
#include "common/layout.h"
#include "gfx942/chip.h"

namespace lockstep::gfx942 {

inline constexpr int kGdnThreads = gdn::kWaves * kWaveSize;

// A chunk of k, w or q. Rows are read in chunks, and k's columns in dwords of rows four apart.
inline constexpr TileLayout kGdnKeyTile = {
    .rows = gdn::kChunk, .row_bytes = gdn::kKeyBytes, .swizzle = Swizzle::Of(0b111, 16)};

constexpr int GdnLdsBytes(gdn::Walk /*walk*/, int slice) {
  return 2 * kGdnKeyTile.Bytes() + gdn::ExchangeBytes(gdn::Walk::kFused, slice);
}

}  // namespace lockstep::gfx942

#define LOCKSTEP_GFX942_GDN_KERNELS(X) \
  X(scan_v64, Scan, 64, 3400)          \
  X(scan_v32, Scan, 32, 1950)          \
  X(scan_v16, Scan, 16, 1550)          \
  X(fused_v64, Fused, 64, 4600)        \
  X(fused_v32, Fused, 32, 2550)        \
  X(fused_v16, Fused, 16, 1900)
