// The matrix instruction of reproducible mode. Its sums are exact, and so the same on every chip.
#pragma once

#include "common/data_type.h"
#include "gfx950/kernels/isa.h"

namespace lockstep::gfx950 {

// 16 by 16, from int8 to int32.
using IntegerMma = Mfma<DataType::kI8, 16>;

}  // namespace lockstep::gfx950
