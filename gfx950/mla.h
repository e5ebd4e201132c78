// Mla() and QueryMla() for this chip. common/mla.h documents them.
#pragma once

#include "common/mla.h"
#include "common/runtime/entry_points.h"

namespace lockstep::gfx950 {

LOCKSTEP_DECLARE_ENTRY_POINTS(MLA)

}  // namespace lockstep::gfx950
