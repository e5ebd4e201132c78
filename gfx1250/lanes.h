// Moves values between the lanes of a gfx1250 wave. All lanes must be active.
#pragma once

#include <cstdint>

#include "common/kernel/builtins.h"

namespace lockstep::gfx1250 {

// Of two lanes that lie 16 apart, the lower receives both their `first`, and the upper both their
// `second`, in the order of the lanes.
LOCKSTEP_DEVICE Words<8> SwapHalves(uint32_t first, uint32_t second) {
  return __builtin_amdgcn_permlane16_swap(first, second, false, false);
}

// The values of two lanes that lie 16 apart.
LOCKSTEP_DEVICE Vector<float, 2> PairAcrossHalves(float value) {
  const auto bits = BitCast<uint32_t>(value);
  return BitCast<Vector<float, 2>>(SwapHalves(bits, bits));
}

LOCKSTEP_DEVICE bool AnyLane(bool condition) { return __builtin_amdgcn_ballot_w32(condition) != 0; }

}  // namespace lockstep::gfx1250
