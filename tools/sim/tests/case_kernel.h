// Wraps a case's code into a whole kernel.
#pragma once

#include <string>
#include <vector>

#include "common/runtime/arch.h"
#include "tools/sim/tests/case_table.h"

namespace lockstep::sim {

// Defines the macros of README.md.
std::string Macros(Arch arch);

// Sets the `inputs`, runs the code, and stores each thread's `outputs`, one register after the
// other, through the second argument.
std::string CaseKernel(Arch arch, const std::vector<Value>& inputs, const std::string& code,
                       const std::vector<Value>& outputs, unsigned threads, unsigned data_bytes);

}  // namespace lockstep::sim
