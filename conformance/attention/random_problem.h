#pragma once

#include "conformance/attention/problem.h"
#include "conformance/random.h"

namespace lockstep::conformance::attention {

// A small problem with any mix of the operator's options and layouts.
AttentionProblem RandomProblem(bool mha, Random& random);

}  // namespace lockstep::conformance::attention
