#pragma once

#include <vector>

#include "conformance/case.h"

namespace lockstep::conformance::gemm {

// The cases for scales, bias, narrow formats, preshuffled operands, batches and parts of k.
void AddOptionCases(std::vector<Case>& cases);

}  // namespace lockstep::conformance::gemm
