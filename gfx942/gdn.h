// Gdn(), GdnScan() and their queries for this chip. common/gdn.h documents them.
#pragma once

#include "common/gdn.h"
#include "common/runtime/entry_points.h"

namespace lockstep::gfx942 {

LOCKSTEP_DECLARE_ENTRY_POINTS(GDN)

}  // namespace lockstep::gfx942
