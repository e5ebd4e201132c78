#pragma once

#include "conformance/case.h"

namespace lockstep::conformance {

Operator AsyncCopyOperator();

}  // namespace lockstep::conformance
