// Index arithmetic for tiles, usable on host and device.
#pragma once

namespace lockstep {

// The widest access of one lane, and the unit in which tiles are copied and swizzled.
inline constexpr int kChunkBytes = 16;

template <typename T>
constexpr T CeilDiv(T value, int divisor) {
  return (value + divisor - 1) / divisor;
}

}  // namespace lockstep
