#pragma once

#include "common/gemm_dispatch.h"

namespace lockstep::gfx1250 {

// The kernels behind Gemm(), for tests and tools. Not part of the public interface.
GemmDispatcher& GetGemmDispatcher();

}  // namespace lockstep::gfx1250
