// How reproducible GEMM passes data through LDS on gfx942.
#pragma once

#include "common/device/builtins.h"
#include "common/ops/gemm/reproducible/staging.h"
#include "gfx942/kernels/chip.h"
#include "gfx942/kernels/isa.h"

namespace lockstep::gfx942 {

template <int kPieces>
using DigitStaging = reproducible::gemm::RegisterStaging<kWaveSize, kPieces>;

// The two halves of LdsBarrier(), which this chip cannot split.
LOCKSTEP_DEVICE void SignalLds() {}
LOCKSTEP_DEVICE void AwaitLds() { LdsBarrier(); }

}  // namespace lockstep::gfx942
