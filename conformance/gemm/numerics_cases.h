#pragma once

#include "conformance/gemm/case_makers.h"

namespace lockstep::conformance::gemm {

// The cases of reproducible and batch-invariant numerics. The others must be there already.
void AddNumericsCases(Cases& cases);

}  // namespace lockstep::conformance::gemm
