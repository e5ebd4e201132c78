#pragma once

#include <string>
#include <vector>

#include "conformance/case.h"

namespace lockstep::conformance {

// Of the host-callable TileCopy().
std::vector<Case> TileCopyCases();
std::vector<std::string> TileCopyKernels(const Package& package);

}  // namespace lockstep::conformance
