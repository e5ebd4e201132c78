#pragma once

#include "tools/cli/command.h"

namespace lockstep::layout {

cli::Command LayoutCommand();

}  // namespace lockstep::layout
