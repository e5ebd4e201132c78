#pragma once

#include "common/gdn_dispatch.h"

namespace lockstep::gfx942 {

// The kernels behind Gdn() and GdnScan(). Not part of the public interface.
GdnDispatcher& GetGdnDispatcher();

}  // namespace lockstep::gfx942
