#pragma once

#include "tools/base/command.h"

namespace lockstep::inspect {

cli::Command InspectCommand();

}  // namespace lockstep::inspect
