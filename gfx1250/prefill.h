// Prefill(), QueryPrefill() and MergeAttention() for this chip. common/prefill.h documents them.
#pragma once

#include "common/prefill.h"
#include "common/runtime/entry_points.h"

namespace lockstep::gfx1250 {

LOCKSTEP_DECLARE_ENTRY_POINTS(PREFILL)

}  // namespace lockstep::gfx1250
