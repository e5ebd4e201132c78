#pragma once

#include <string>
#include <vector>

#include "conformance/support/case.h"

namespace lockstep::conformance {

Operator AsyncCopyOperator();

// Its share that tests TileCopy().
std::vector<Case> TileCopyCases();
std::vector<std::string> TileCopyKernels(const Package& package);

}  // namespace lockstep::conformance
