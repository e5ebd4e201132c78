// Moves values between the lanes of a gfx950 wave. All lanes must be active.
#pragma once

#include <cstdint>

#include "common/kernel/builtins.h"

namespace lockstep::gfx950 {

// Of two lanes that lie kDistance apart, the lower receives both their `first`, and the upper both
// their `second`, in the order of the lanes.
template <int kDistance>
LOCKSTEP_DEVICE Words<8> SwapAcross(uint32_t first, uint32_t second) {
  static_assert(kDistance == 16 || kDistance == 32);
  return kDistance == 16 ? __builtin_amdgcn_permlane16_swap(first, second, false, false)
                         : __builtin_amdgcn_permlane32_swap(first, second, false, false);
}

// The values of two lanes that lie kDistance apart.
template <int kDistance>
LOCKSTEP_DEVICE Vector<float, 2> PairAcross(float value) {
  const auto bits = BitCast<uint32_t>(value);
  return BitCast<Vector<float, 2>>(SwapAcross<kDistance>(bits, bits));
}

LOCKSTEP_DEVICE bool AnyLane(bool condition) { return __builtin_amdgcn_ballot_w64(condition) != 0; }

}  // namespace lockstep::gfx950
