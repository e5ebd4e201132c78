#pragma once

#include "tools/cli/command.h"

namespace lockstep::cli {

// lockstep check: compares outputs with the results that a call file expects.
Command CheckCommand();

}  // namespace lockstep::cli
