// For a library that has its runtime linked in.
#include "c/hip_runtime.h"

namespace lockstep::c {

absl::Status FindHipRuntime() { return absl::OkStatus(); }

}  // namespace lockstep::c
