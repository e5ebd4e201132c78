#pragma once

#include "tools/base/command.h"

namespace lockstep::bench {

// `lockstep calibrate`: the timing model against times measured on hardware.
base::Command CalibrateCommand();

}  // namespace lockstep::bench
