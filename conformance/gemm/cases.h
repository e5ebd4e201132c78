#pragma once

#include "conformance/case.h"

namespace lockstep::conformance {

Operator GemmOperator();

}  // namespace lockstep::conformance
