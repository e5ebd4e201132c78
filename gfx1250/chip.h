// Facts about gfx1250 that host and device code share.
#pragma once

#include "common/layout.h"

namespace lockstep::gfx1250 {

inline constexpr int kWaveSize = 32;
inline constexpr int kLdsBytes = 320 * 1024;
// For several workgroups that share a WGP. AITER's authors saw the tensor DMA unit deadlock once
// one step asked a pair of SIMDs for 256 requests of 256 bytes. docs/gemm.md says how near ours
// come.
inline constexpr int kMaxTensorBytesInFlight = 2 * 256 * 256;

inline constexpr FragmentLayout kWmmaLayout = {.wave_size = kWaveSize, .extent = 16, .run = 8};

}  // namespace lockstep::gfx1250
