#pragma once

#include "conformance/support/case.h"

namespace lockstep::conformance {

Operator GemmOperator();

}  // namespace lockstep::conformance
