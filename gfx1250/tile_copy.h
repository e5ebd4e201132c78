#pragma once

#include "common/tile_copy.h"

namespace lockstep::gfx1250 {

TileCopyFunction TileCopy;
QueryTileCopyFunction QueryTileCopy;

}  // namespace lockstep::gfx1250
