#include "tools/sim/timing/operation.h"

#include <algorithm>

#include "tools/sim/matrix/instructions.h"

namespace lockstep::sim {
namespace {

Port PortOf(Unit unit) {
  switch (unit) {
    case Unit::kControl:
      return Port::kNone;
    case Unit::kScalar:
    case Unit::kScalarMemory:
      return Port::kScalar;
    case Unit::kBranch:
      return Port::kBranch;
    case Unit::kLds:
      return Port::kLds;
    case Unit::kVectorMemory:
    case Unit::kTensor:
      return Port::kMemory;
    default:
      return Port::kVector;
  }
}

void DescribeMatrix(const Instruction& instruction, Arch arch, Operation& operation) {
  const MatrixInstruction& matrix = *FindMatrixInstruction(arch, instruction.mnemonic);
  const MatrixOptions options = {.format_a = instruction.modifiers.format[0],
                                 .format_b = instruction.modifiers.format[1]};
  const int bits = std::max(BitsOf(TypeOfA(matrix, options)), BitsOf(TypeOfB(matrix, options)));
  const int cycles = instruction.matrix_cycles;
  operation.input_bits = bits;
  operation.matrix_cycles = cycles;
  operation.needs_idle_matrix = true;
  if (bits == 32) {
    operation.port_cycles = cycles;
  } else if (arch == Arch::kGfx950 &&
             FindMatrixInstruction(Arch::kGfx942, instruction.mnemonic) == nullptr) {
    // The deeper instructions take longer to read their operands.
    const bool is_wide = matrix.scaled || (matrix.type_a == MatrixType::kByFormat && bits == 8);
    operation.port_cycles = is_wide ? 12 : 8;
  }
  if (arch != Arch::kGfx1250) return;
  operation.latency = cycles;
  const bool is_narrow_float = bits <= 8 && matrix.type_a != MatrixType::kInt8;
  operation.open_cycles = is_narrow_float ? 0b1100'1000 : 0b1100'1100;
}

// gfx942 and gfx950 do not track registers between units. A wave just waits for its earlier
// instructions to get far enough.
void AddDelays(const Instruction& instruction, const CoreTiming& core, Operation& operation) {
  const auto delay = [&](Port port) -> uint8_t& {
    return operation.delays[static_cast<size_t>(port)];
  };
  if (operation.unit == Unit::kScalar) delay(Port::kBranch) = core.salu_to_branch;
  if (operation.unit == Unit::kLds) {
    // The address and the data leave one register at a time.
    int registers = 0;
    for (const Operand& operand : instruction.operands)
      registers += operand.IsVector() && operand.is_read ? operand.count : 0;
    operation.wave_cycles = operation.port_cycles = core.issue * std::max(1, registers);
  }
  if (!IsVectorAlu(operation.unit)) return;
  if (instruction.mnemonic.starts_with("v_permlane")) operation.port_cycles = 2 * core.issue;
  delay(Port::kLds) = delay(Port::kMemory) =
      operation.unit == Unit::kMatrix ? std::min<int>(operation.port_cycles, core.valu_to_memory)
                                      : operation.port_cycles + core.valu_to_memory;
  if (std::ranges::any_of(instruction.operands,
                          [](const Operand& each) { return each.IsScalar() && each.is_written; })) {
    delay(Port::kScalar) = core.sgpr_write_to_salu;
    delay(Port::kBranch) = core.sgpr_write_to_branch;
  }
}

Operation Describe(const Instruction& instruction, Arch arch, const Switches& switches) {
  const CoreTiming& core = CoreTimingOf(arch);
  const Opcode& opcode = *instruction.opcode;
  const bool is_gfx950 = arch == Arch::kGfx950;
  Operation operation = {.unit = opcode.unit, .queue = opcode.queue, .port = PortOf(opcode.unit)};
  operation.wave_cycles = operation.port_cycles = core.issue;
  if (opcode.traits.is_nop) operation.wave_cycles *= (instruction.immediate & 15) + 1;
  if (instruction.mnemonic == "s_delay_alu") operation.wave_cycles = 0;
  if (instruction.mnemonic == "s_setprio") operation.priority = instruction.immediate & 3;
  if (opcode.unit == Unit::kMatrix) DescribeMatrix(instruction, arch, operation);
  if (opcode.unit == Unit::kTranscendental) {
    operation.port_cycles = core.transcendental;
    operation.latency = core.transcendental_latency;
    operation.needs_idle_matrix = is_gfx950 && !switches.transcendental_overlap;
  }
  if (opcode.unit == Unit::kVector) {
    operation.latency = core.valu_latency;
    if (opcode.traits.is_quarter_rate) operation.port_cycles = core.integer_multiply;
    if (instruction.mnemonic.starts_with("v_cvt_scale_pk8"))
      operation.port_cycles = instruction.operands[0].count;
  }
  if (arch == Arch::kGfx1250) return operation;
  operation.is_packed_f32 = opcode.traits.is_packed_f32;
  AddDelays(instruction, core, operation);
  return operation;
}

}  // namespace

std::vector<Operation> OperationsOf(std::span<const Instruction> program, Arch arch,
                                    const Switches& switches) {
  std::vector<Operation> operations;
  for (const Instruction& instruction : program) {
    operations.push_back(instruction.opcode == nullptr ? Operation()
                                                       : Describe(instruction, arch, switches));
  }
  return operations;
}

}  // namespace lockstep::sim
