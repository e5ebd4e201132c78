// Prefill on the q, k and v of a trained model. Unlike random data, these have outlying channels,
// sharp peaks, and a first key that takes much of the weight.
#pragma once

#include <vector>

#include "conformance/support/case.h"

namespace lockstep::conformance {

// Each layer on every kernel that serves it, in the bounded tier, and its reproducible twin.
std::vector<Case> ActivationCases();

}  // namespace lockstep::conformance
