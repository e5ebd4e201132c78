#pragma once

#include "conformance/case.h"

namespace lockstep::conformance {

Operator GdnScanOperator();
Operator GdnOperator();

}  // namespace lockstep::conformance
