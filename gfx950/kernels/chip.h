// Facts about gfx950 that host and device code share.
#pragma once

#include "common/data_type.h"
#include "common/device/layout.h"

namespace lockstep::gfx950 {

inline constexpr int kWaveSize = 64;
inline constexpr int kLdsBytes = 160 * 1024;
inline constexpr int kXcds = 8;
// The e4m3 format that its instructions take.
inline constexpr DataType kChipFp8 = DataType::kF8E4M3;
// LDS addresses this far apart are read from the same bank.
inline constexpr int kLdsLineBytes = 256;

constexpr FragmentLayout MfmaLayout(int extent) {
  return {.wave_size = kWaveSize, .extent = extent, .run = 4};
}

// For the tile copy; see TileCopyChip.
inline constexpr bool kHasAlignedTileCopy = true;
inline constexpr int kCopyingWorkgroupsPerUnit = 8;
inline constexpr int kMostTilesPerCopyingWorkgroup = 1;

}  // namespace lockstep::gfx950
