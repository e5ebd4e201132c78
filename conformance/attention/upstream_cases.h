// The shapes that FlashInfer's ROCm port, FlyDSL and AITER test, held to our bounds.
#pragma once

#include <vector>

#include "conformance/case.h"

namespace lockstep::conformance::attention {

std::vector<Case> UpstreamPrefillCases();
std::vector<Case> UpstreamMhaCases();

}  // namespace lockstep::conformance::attention
