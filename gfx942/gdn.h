#pragma once

#include "common/gdn.h"

namespace lockstep::gfx942 {

// common/gdn.h documents these.
GdnFunction Gdn;
QueryGdnFunction QueryGdn;
GdnScanFunction GdnScan;
QueryGdnScanFunction QueryGdnScan;

}  // namespace lockstep::gfx942
