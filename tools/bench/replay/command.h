#pragma once

#include "tools/base/command.h"

namespace lockstep::bench {

base::Command ReplayCommand();

}  // namespace lockstep::bench
