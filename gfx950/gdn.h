#pragma once

#include "common/gdn.h"

namespace lockstep::gfx950 {

// common/gdn.h documents these.
GdnFunction Gdn;
QueryGdnFunction QueryGdn;
GdnScanFunction GdnScan;
QueryGdnScanFunction QueryGdnScan;

}  // namespace lockstep::gfx950
