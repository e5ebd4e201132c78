#pragma once

#include "tools/base/command.h"

namespace lockstep::layout {

cli::Command LayoutCommand();

}  // namespace lockstep::layout
