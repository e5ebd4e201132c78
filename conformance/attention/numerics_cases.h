// The cases of batch-invariant and reproducible attention.
#pragma once

#include <vector>

#include "conformance/case.h"

namespace lockstep::conformance::attention {

std::vector<Case> InvarianceCases(bool is_mha);

// `cases` are all of the operator's others.
std::vector<Case> WithReproducibleCases(bool is_mha, std::vector<Case> cases);

}  // namespace lockstep::conformance::attention
