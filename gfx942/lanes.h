// Moves values between the lanes of a gfx942 wave. All lanes must be active.
#pragma once

#include <cstdint>

#include "common/kernel/builtins.h"
#include "gfx942/chip.h"

namespace lockstep::gfx942 {

// The values of two lanes that lie kDistance apart, this lane's first.
// The chip has no lane swap, so they pass through the LDS crossbar.
template <int kDistance>
LOCKSTEP_DEVICE Vector<float, 2> PairAcross(float value) {
  const int other =
      __builtin_amdgcn_ds_bpermute((LaneId<kWaveSize>() ^ kDistance) * 4, BitCast<int>(value));
  return {value, BitCast<float>(other)};
}

LOCKSTEP_DEVICE bool AnyLane(bool condition) { return __builtin_amdgcn_ballot_w64(condition) != 0; }

}  // namespace lockstep::gfx942
