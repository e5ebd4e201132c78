#pragma once

#include "absl/status/status.h"

namespace lockstep::c {

// Must have succeeded before any HIP function is called. Once it has, it always does.
absl::Status FindHipRuntime();

}  // namespace lockstep::c
