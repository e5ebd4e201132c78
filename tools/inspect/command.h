#pragma once

#include "tools/base/command.h"

namespace lockstep::inspect {

base::Command InspectCommand();

}  // namespace lockstep::inspect
