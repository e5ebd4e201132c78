// Facts about gfx1250 that host and device code share.
#pragma once

#include "common/data_type.h"
#include "common/device/layout.h"

namespace lockstep::gfx1250 {

inline constexpr int kWaveSize = 32;
inline constexpr int kLdsBytes = 320 * 1024;
inline constexpr int kXcds = 8;
// The e4m3 format that its instructions take.
inline constexpr DataType kChipFp8 = DataType::kF8E4M3;

// Tensor DMA is reported to deadlock when a pair of SIMDs has 256 requests of 256 bytes, so kernels
// stay below that under the worst reading; see docs/internals/errata.md.
inline constexpr int kTensorCopiesInFlight = 3;  // Of one wave. TensorCopy::Issue() sees to it.

constexpr int TensorRequests(int rows, int row_bytes) { return rows * CeilDiv(row_bytes, 256); }

// The LDS that a workgroup of four waves must claim if each has so many requests in flight. Its
// share of the LDS then exceeds its share of the 256, whichever kernels it shares a WGP with.
constexpr int LdsForTensorRequests(int per_wave) {
  return 2 * per_wave * (kLdsBytes / 256) + kChunkBytes;
}

// The largest copy of which a wave may have three in flight.
inline constexpr int kMostRequestsPerCopy = 32;

inline constexpr FragmentLayout kWmmaLayout = {.wave_size = kWaveSize, .extent = 16, .run = 8};

// For the tile copy; see TileCopyChip.
inline constexpr bool kHasAlignedTileCopy = false;
inline constexpr int kCopyingWorkgroupsPerUnit = 8;
inline constexpr int kMostTilesPerCopyingWorkgroup = 4;

}  // namespace lockstep::gfx1250
