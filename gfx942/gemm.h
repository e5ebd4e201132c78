#pragma once

#include "common/gemm.h"

namespace lockstep::gfx942 {

// Declared through the function types of common/gemm.h, which documents them, so that the
// packages cannot drift apart.
GemmFunction Gemm;
QueryGemmFunction QueryGemm;
PreshuffleFunction Preshuffle;

}  // namespace lockstep::gfx942
