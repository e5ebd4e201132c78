#pragma once

#include <string_view>

#include "tools/sim/isa/instruction.h"

namespace lockstep::sim {

// Fills in the mnemonic, operands and modifiers from one instruction as LLVM prints it. LLVM does
// not install the tables that name an MCInst's operands, so its text is the stable interface.
// Anything unrecognised is named in `instruction.problem`, never skipped.
// Accumulation register a0 is vector register `first_accumulator`.
void ParseInstruction(std::string_view text, int first_accumulator, Instruction& instruction);

}  // namespace lockstep::sim
