// Gemm(), QueryGemm() and Preshuffle() for this chip. common/gemm.h documents them.
#pragma once

#include "common/gemm.h"
#include "common/runtime/entry_points.h"

namespace lockstep::gfx950 {

LOCKSTEP_DECLARE_ENTRY_POINTS(GEMM)

}  // namespace lockstep::gfx950
