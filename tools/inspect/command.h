#pragma once

#include "tools/cli/command.h"

namespace lockstep::inspect {

cli::Command InspectCommand();

}  // namespace lockstep::inspect
