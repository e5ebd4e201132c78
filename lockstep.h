// Lockstep for a program that may run on any of the chips. Each function calls the package of the
// calling thread's current device; common/ documents the arguments.
#pragma once

#include "common/gdn.h"
#include "common/gemm.h"
#include "common/mha.h"
#include "common/mla.h"
#include "common/prefill.h"
#include "common/runtime/entry_points.h"
#include "common/tile_copy.h"

namespace lockstep {

LOCKSTEP_DECLARE_ENTRY_POINTS(ALL)

}  // namespace lockstep
