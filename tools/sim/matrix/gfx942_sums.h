// gfx942's f16, bf16 and fp8 arithmetic on vectors, equal to Dot() in every bit.
#pragma once

#include "tools/sim/lanes.h"
#include "tools/sim/matrix/instructions.h"
#include "tools/sim/matrix/panel.h"

namespace lockstep::sim {

// `d` starts as C.
void AccumulateGfx942(const MatrixInstruction& instruction, const Panel<float>& a,
                      const Panel<float>& b, Lanes* d);

}  // namespace lockstep::sim
