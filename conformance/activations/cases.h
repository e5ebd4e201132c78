// Prefill on the q, k and v of a trained model. Unlike random data, these have outlying channels,
// sharp peaks, and a first key that takes much of the weight.
#pragma once

#include <string>
#include <vector>

#include "conformance/attention/problem.h"
#include "conformance/case.h"

namespace lockstep::conformance {

struct ActivationLayer {
  std::string name;  // "layer_9"
  // The whole prompt in the model's bf16; then its end alone in f16, on paged and split keys.
  std::vector<AttentionProblem> problems;
};

std::vector<ActivationLayer> ActivationLayers();

// Each layer on every kernel that serves it, in the bounded tier, and its reproducible twin.
std::vector<Case> ActivationCases();

}  // namespace lockstep::conformance
