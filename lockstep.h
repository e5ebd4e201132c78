// Lockstep for a program that may meet any of the chips. Each function calls the package of the
// calling thread's current device; common/ documents the arguments.
#pragma once

#include "common/gemm.h"

namespace lockstep {

GemmFunction Gemm;
QueryGemmFunction QueryGemm;

}  // namespace lockstep
