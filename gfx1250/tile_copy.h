// TileCopy() and QueryTileCopy() for this chip. common/tile_copy.h documents them.
#pragma once

#include "common/runtime/entry_points.h"
#include "common/tile_copy.h"

namespace lockstep::gfx1250 {

LOCKSTEP_DECLARE_ENTRY_POINTS(TILE_COPY)

}  // namespace lockstep::gfx1250
