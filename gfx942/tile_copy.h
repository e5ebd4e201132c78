#pragma once

#include "common/tile_copy.h"

namespace lockstep::gfx942 {

TileCopyFunction TileCopy;
QueryTileCopyFunction QueryTileCopy;

}  // namespace lockstep::gfx942
