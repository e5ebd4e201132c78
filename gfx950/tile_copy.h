#pragma once

#include "common/tile_copy.h"

namespace lockstep::gfx950 {

TileCopyFunction TileCopy;
QueryTileCopyFunction QueryTileCopy;

}  // namespace lockstep::gfx950
