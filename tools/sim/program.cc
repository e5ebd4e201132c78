#include "tools/sim/program.h"

#include <memory>
#include <string>

#include "tools/sim/isa/disassembler.h"
#include "tools/sim/isa/opcode.h"
#include "tools/sim/isa/parser.h"
#include "tools/sim/ops/opcodes.h"

namespace lockstep::sim {
namespace {

// These carry everything in their immediate, which LLVM prints in a syntax per opcode.
bool IsProgramControl(uint32_t first_word) { return first_word >> 23 == 0x17F; }

const Opcode* FindOpcode(const OpcodeTable& table, const Instruction& instruction) {
  std::string name = instruction.mnemonic;
  constexpr std::string_view kDual = "v_dual_";
  if (name.starts_with(kDual)) name.replace(0, kDual.size(), "v_");
  if (instruction.modifiers.to_lds) return table.Find(name + "+lds");
  if (instruction.modifiers.returns) {
    if (const Opcode* returning = table.Find(name + "+return")) return returning;
  }
  return table.Find(name);
}

void AssignRoles(const Opcode& opcode, Arch arch, Instruction& instruction) {
  // VGPR indexing, all that gfx942 and gfx950 have, leaves memory instructions alone.
  const bool has_slots = arch == Arch::kGfx1250 || IsVectorAlu(opcode.unit);
  int sources = 0;
  for (size_t i = 0; i < instruction.operands.size(); ++i) {
    Operand& operand = instruction.operands[i];
    const char role = i < opcode.roles.size() ? opcode.roles[i] : 'r';
    operand.is_read = role != 'w';
    operand.is_written = role == 'w' || role == 'x';
    const bool is_destination = role == 'w' || (i == 0 && role != 'r');
    const int source = is_destination ? 0 : sources++;
    if (has_slots && source < 3) {
      operand.slot = is_destination ? Slot::kDestination : static_cast<Slot>(source);
    }
  }
}

void DecodePart(std::string_view text, const DisassembledLine& line, Arch arch,
                const Kernel& kernel, Instruction& instruction) {
  instruction.offset = line.offset;
  instruction.size = line.size;
  instruction.text = line.text;
  instruction.immediate = line.first_word & 0xFFFF;
  Decode(IsProgramControl(line.first_word) ? text.substr(0, text.find(' ')) : text, arch,
         kernel.first_accumulator, instruction);
}

}  // namespace

void Decode(std::string_view text, Arch arch, int first_accumulator, Instruction& instruction) {
  ParseInstruction(text, first_accumulator, instruction);
  const Opcode* opcode = FindOpcode(OpcodesOf(arch), instruction);
  if (opcode == nullptr) instruction.problem = "unknown instruction " + instruction.mnemonic;
  if (opcode == nullptr || !instruction.problem.empty()) return;
  // A text from a file may have lost some.
  const size_t least = opcode->unit == Unit::kMatrix ? 4 : opcode->prepare ? 1 : 0;
  if (instruction.operands.size() < least) {
    instruction.problem = "too few operands";
    return;
  }
  AssignRoles(*opcode, arch, instruction);
  if (opcode->prepare) opcode->prepare(instruction);
  if (instruction.problem.empty()) instruction.opcode = opcode;
}

Program::Program(Arch arch, const Kernel& kernel, std::string_view code)
    : starts_(code.size() / 4, -1) {
  constexpr std::string_view kPairSeparator = " :: ";
  for (const DisassembledLine& line : Disassemble(arch, code)) {
    starts_[line.offset / 4] = static_cast<int>(instructions_.size());
    Instruction& instruction = instructions_.emplace_back();
    const std::string_view text = line.text;
    const size_t separator = text.find(kPairSeparator);
    DecodePart(text.substr(0, separator), line, arch, kernel, instruction);
    if (separator == std::string_view::npos) continue;
    instruction.partner = std::make_unique<Instruction>();
    DecodePart(text.substr(separator + kPairSeparator.size()), line, arch, kernel,
               *instruction.partner);
    if (instruction.partner->opcode == nullptr) {
      instruction.opcode = nullptr;
      instruction.problem = instruction.partner->problem;
    }
  }
}

}  // namespace lockstep::sim
