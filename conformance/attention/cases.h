#pragma once

#include "conformance/case.h"

namespace lockstep::conformance {

Operator PrefillOperator();
Operator MhaOperator();

}  // namespace lockstep::conformance
