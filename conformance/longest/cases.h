// Random data at the longest k and key length of any float case, where the worst-case bounds are
// loosest. Each output has enough elements for the RMS check, which then does the work.
#pragma once

#include <vector>

#include "conformance/case.h"

namespace lockstep::conformance {

std::vector<Case> LongestGemmCases();
std::vector<Case> LongestPrefillCases();
std::vector<Case> LongestMhaCases();

}  // namespace lockstep::conformance
