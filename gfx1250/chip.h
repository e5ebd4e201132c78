// Facts about gfx1250 that host and device code share.
#pragma once

#include "common/layout.h"

namespace lockstep::gfx1250 {

inline constexpr int kWaveSize = 32;
inline constexpr int kLdsBytes = 320 * 1024;

inline constexpr FragmentLayout kWmmaLayout = {.wave_size = kWaveSize, .extent = 16, .run = 8};

}  // namespace lockstep::gfx1250
