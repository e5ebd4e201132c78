#pragma once

#include "common/mha.h"

namespace lockstep::gfx942 {

// common/mha.h documents these.
MhaFunction Mha;
QueryMhaFunction QueryMha;

}  // namespace lockstep::gfx942
