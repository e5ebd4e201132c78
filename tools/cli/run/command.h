#pragma once

#include "tools/base/command.h"

namespace lockstep::cli {

// lockstep run: takes a call file through a chip.
base::Command RunCommand();

}  // namespace lockstep::cli
