#pragma once

#include "common/mha.h"

namespace lockstep::gfx950 {

// common/mha.h documents these.
MhaFunction Mha;
QueryMhaFunction QueryMha;

}  // namespace lockstep::gfx950
