// The error that an operator's own roundings explain. docs/call-files.md states the limits.
#pragma once

#include "absl/status/statusor.h"
#include "conformance/support/safetensors.h"

namespace lockstep::cli {

// The relative L2 error that the operator of `call` may add before it rounds its outputs.
absl::StatusOr<double> OperatorError(const conformance::Safetensors& call);

}  // namespace lockstep::cli
