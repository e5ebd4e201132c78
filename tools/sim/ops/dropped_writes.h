#pragma once

#include <cstdint>

#include "tools/sim/lanes.h"
#include "tools/sim/wave.h"

namespace lockstep::sim {

// The active lanes whose LDS write takes place. Hardware drops a write that is out of range, and
// on gfx1250 Triton masks lanes that way, with 2^31 - 1 plus an instruction's offset. No slip in
// an index lands there, so every other address out of range is still reported.
inline uint64_t LanesThatWriteLds(const Wave& wave, const Lanes& addresses) {
  constexpr uint32_t kNowhere = 0x7FFFFFFF;
  constexpr uint32_t kLargestOffset = 0xFFFFFF;
  uint64_t lanes = wave.Exec();
  if (wave.GetArch() != Arch::kGfx1250) return lanes;
  for (int lane = 0; lane < wave.LaneCount(); ++lane) {
    if (addresses[lane] - kNowhere <= kLargestOffset) lanes &= ~(uint64_t{1} << lane);
  }
  return lanes;
}

}  // namespace lockstep::sim
