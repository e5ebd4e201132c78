#pragma once

#include "tools/base/command.h"

namespace lockstep::cli {

// lockstep check: compares outputs with the results that a call file expects.
base::Command CheckCommand();

}  // namespace lockstep::cli
