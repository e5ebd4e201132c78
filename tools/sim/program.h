#pragma once

#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

#include "common/runtime/arch.h"
#include "tools/sim/code_object.h"
#include "tools/sim/isa/instruction.h"

namespace lockstep::sim {

// From an instruction's text as LLVM prints it. One that cannot run gets a
// `problem` and no opcode.
void Decode(std::string_view text, Arch arch, int first_accumulator, Instruction& instruction);

// A kernel's machine code, decoded. An instruction that the simulator does not know has no opcode,
// and stops a wave only if it gets there.
class Program {
 public:
  Program(Arch arch, const Kernel& kernel, std::string_view code);
  Program(const CodeObject& object, const Kernel& kernel)
      : Program(object.arch, kernel, object.CodeOf(kernel)) {}

  [[nodiscard]] std::span<const Instruction> Instructions() const { return instructions_; }

  // The instruction that starts at that byte of the kernel, or null.
  [[nodiscard]] const Instruction* At(uint64_t offset) const {
    if (offset % 4 != 0 || offset / 4 >= starts_.size() || starts_[offset / 4] < 0) return nullptr;
    return &instructions_[starts_[offset / 4]];
  }

 private:
  std::vector<Instruction> instructions_;
  std::vector<int> starts_;  // For each dword, the index of the instruction there, or -1.
};

}  // namespace lockstep::sim
