// Finds the loop in which a kernel does its work, from the machine code alone.
#pragma once

#include <span>
#include <vector>

#include "tools/sim/code_object.h"
#include "tools/sim/isa/disassembler.h"

namespace lockstep::inspect {

// A loop is the code between a backward branch and its target that lies on a way from the one to
// the other, both sides of a condition included. The main loop is the one with the most matrix
// instructions, among those with no matrix loop inside; the first of equals. If no loop has any,
// it is the longest innermost loop. Empty if the code has no loop.
std::vector<sim::DisassembledLine> MainLoop(std::span<const sim::DisassembledLine> code);

std::vector<sim::DisassembledLine> MainLoop(const sim::CodeObject& object,
                                            const sim::Kernel& kernel);

}  // namespace lockstep::inspect
