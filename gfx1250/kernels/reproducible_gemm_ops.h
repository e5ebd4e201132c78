// How reproducible GEMM passes data through LDS on gfx1250.
#pragma once

#include "common/device/builtins.h"
#include "common/ops/gemm/reproducible/staging.h"
#include "gfx1250/kernels/chip.h"
#include "gfx1250/kernels/isa.h"

namespace lockstep::gfx1250 {

template <int kPieces>
using DigitStaging = reproducible::gemm::RegisterStaging<kWaveSize, kPieces>;

// The two halves of LdsBarrier().
LOCKSTEP_DEVICE void SignalLds() {
  WaitLds();
  SignalBarrier();
}
LOCKSTEP_DEVICE void AwaitLds() { WaitBarrier(); }

}  // namespace lockstep::gfx1250
