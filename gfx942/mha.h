// Mha() and QueryMha() for this chip. common/mha.h documents them.
#pragma once

#include "common/mha.h"
#include "common/runtime/entry_points.h"

namespace lockstep::gfx942 {

LOCKSTEP_DECLARE_ENTRY_POINTS(MHA)

}  // namespace lockstep::gfx942
