// What calls may share, and what not: a device between two streams, and a buffer between tensors.
#pragma once

#include <string_view>
#include <vector>

#include "conformance/support/case.h"

namespace lockstep::conformance {

// The families `streams`, `slices` and `overlap`, for each entry point of that operator.
std::vector<Case> SharingCases(std::string_view op);

}  // namespace lockstep::conformance
