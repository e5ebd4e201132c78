#pragma once

#include "conformance/support/case.h"

namespace lockstep::conformance {

Operator GdnScanOperator();
Operator GdnOperator();

}  // namespace lockstep::conformance
