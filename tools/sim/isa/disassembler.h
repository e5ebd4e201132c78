#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "common/runtime/arch.h"

namespace lockstep::sim {

struct DisassembledLine {
  uint32_t offset = 0;
  uint32_t size = 0;
  uint32_t first_word = 0;
  std::string text;  // ".long 0x..." for a word that is no instruction.
};

// Decodes machine code with LLVM, after setting the don't-care bits that LLVM insists on.
std::vector<DisassembledLine> Disassemble(Arch arch, std::string_view code);

// The target features with which LLVM reads and writes the chip's instructions.
const char* LlvmFeatures(Arch arch);

}  // namespace lockstep::sim
