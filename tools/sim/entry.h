// What the hardware sets up before a wave's first instruction.
#pragma once

#include "tools/sim/dispatch.h"
#include "tools/sim/wave.h"

namespace lockstep::sim {

// Registers that the hardware does not set hold junk, which is NaN as f32, f16 and bf16.
Registers EntryRegisters(const Dispatch& dispatch, const Dim3& workgroup, int wave);

// From the start of the kernel's code.
uint32_t EntryOffset(const Dispatch& dispatch);

}  // namespace lockstep::sim
