#pragma once

#include "common/gdn_dispatch.h"

namespace lockstep::gfx950 {

// The kernels behind Gdn() and GdnScan(). Not part of the public interface.
GdnDispatcher& GetGdnDispatcher();

}  // namespace lockstep::gfx950
