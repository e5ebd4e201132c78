// How reproducible GEMM passes data through LDS on gfx950.
#pragma once

#include <cstdint>

#include "common/device/builtins.h"
#include "common/device/gfx9.h"
#include "gfx950/kernels/isa.h"

namespace lockstep::gfx950 {

// As RegisterStaging, but straight to LDS. The tile's totals leave no registers to spare.
template <int kPieces>
struct DigitStaging {
  template <int kBytes>
  LOCKSTEP_DEVICE void Fetch(int /*piece*/, const char* origin, int offset, LdsAddress to) const {
    LoadToLds<kBytes>()(gfx9::RawBuffer(origin, INT32_MAX), offset, to);
  }

  template <int kBytes>
  LOCKSTEP_DEVICE void Commit(int /*piece*/, LdsAddress /*to*/) const {}

  template <int kLater>
  static LOCKSTEP_DEVICE void Wait() {
    WaitVmem<kLater>();
  }
};

// The two halves of LdsBarrier(), which this chip cannot split.
LOCKSTEP_DEVICE void SignalLds() {}
LOCKSTEP_DEVICE void AwaitLds() { LdsBarrier(); }

}  // namespace lockstep::gfx950
