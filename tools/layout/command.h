#pragma once

#include "tools/base/command.h"

namespace lockstep::layout {

base::Command LayoutCommand();

}  // namespace lockstep::layout
