#pragma once

#include "conformance/support/case.h"

namespace lockstep::conformance {

Operator PrefillOperator();
Operator MhaOperator();
Operator MlaOperator();

}  // namespace lockstep::conformance
