#pragma once

#include <vector>

#include "conformance/case.h"

namespace lockstep::conformance::attention {

// Of MergeAttention().
std::vector<Case> MergeCases();

}  // namespace lockstep::conformance::attention
