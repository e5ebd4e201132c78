// What the kernels of reproducible GEMM take from the chip that they are compiled for.
#pragma once

#include "common/device/builtins.h"
#include "common/device/layout.h"
#include "common/ops/gemm/reproducible/config.h"
#include "common/runtime/per_chip.h"

#include LOCKSTEP_CHIP_KERNELS(integer_mma.h)
#include LOCKSTEP_CHIP_KERNELS(reproducible_gemm_config.h)
#include LOCKSTEP_CHIP_KERNELS(reproducible_gemm_ops.h)

namespace lockstep::reproducible::gemm {

using LOCKSTEP_CHIP::AwaitLds;
using LOCKSTEP_CHIP::DigitStaging;
using LOCKSTEP_CHIP::IntegerMma;
using LOCKSTEP_CHIP::kWaveSize;
using LOCKSTEP_CHIP::kXcds;
using LOCKSTEP_CHIP::LdsBarrier;
using LOCKSTEP_CHIP::SignalLds;

inline constexpr ChipConfig kChip = LOCKSTEP_CHIP::kReproducibleGemm;
inline constexpr FragmentLayout kLayout = IntegerMma::kLayout;
static_assert(kLayout.extent == kFragmentRows);

// A lane holds so many adjacent values of one row of a fragment, and so many results of a product
// of two.
inline constexpr int kLaneValues = kBlock / kLayout.Groups();
inline constexpr int kLaneResults = kLayout.ResultRegisters();

LOCKSTEP_DEVICE int Lane() { return LaneId<kWaveSize>(); }

// For code that seldom runs. What follows from Lane() is computed early, and occupies registers.
LOCKSTEP_DEVICE int FreshLane() {
  const unsigned all = Pinned(~0U);
  unsigned lane = __builtin_amdgcn_mbcnt_lo(all, 0);
  if (kWaveSize == 64) lane = __builtin_amdgcn_mbcnt_hi(all, lane);
  __builtin_assume(lane < kWaveSize);
  return static_cast<int>(lane);
}

}  // namespace lockstep::reproducible::gemm
