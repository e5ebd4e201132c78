// Facts about gfx950 that host and device code share.
#pragma once

#include "common/layout.h"

namespace lockstep::gfx950 {

inline constexpr int kWaveSize = 64;
inline constexpr int kLdsBytes = 160 * 1024;
// LDS addresses this far apart are read from the same bank.
inline constexpr int kLdsLineBytes = 256;

constexpr FragmentLayout MfmaLayout(int extent) {
  return {.wave_size = kWaveSize, .extent = extent, .run = 4};
}

}  // namespace lockstep::gfx950
