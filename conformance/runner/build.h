#pragma once

#include "conformance/reporting/report.h"

namespace lockstep::conformance {

// What this program was built from.
//
// Compiling the commit in would relink the program, and rerun its tests, after every commit. So
// git is asked now, and only under `bazel run`, which has just built the program from the checkout.
// A binary that is started by itself may be older than that, and its commit is not known.
Build ThisBuild();

}  // namespace lockstep::conformance
