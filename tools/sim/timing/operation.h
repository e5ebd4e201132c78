// What the timing model knows of an instruction before it runs.
#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <vector>

#include "tools/sim/isa/opcode.h"
#include "tools/sim/timing/constants.h"

namespace lockstep::sim {

// In one turn, a SIMD issues at most one instruction to each.
enum class Port : uint8_t { kNone, kScalar, kBranch, kVector, kLds, kMemory };
inline constexpr int kPorts = 6;

struct Operation {
  Unit unit = Unit::kControl;
  Queue queue = Queue::kNone;
  Port port = Port::kNone;
  bool needs_idle_matrix = false;
  bool is_packed_f32 = false;  // It shares the matrix unit's multipliers.
  int16_t priority = -1;       // That it sets.
  uint8_t input_bits = 0;      // Of a matrix instruction.
  uint16_t wave_cycles = 0;    // Until the wave can issue again.
  uint16_t port_cycles = 0;
  uint16_t matrix_cycles = 0;
  uint16_t latency = 0;
  // Bit i % 8: the VALU may start i cycles into this WMMA.
  uint8_t open_cycles = 0;
  std::array<uint8_t, kPorts> delays = {};  // Until the wave may use each port.
};

// One for each instruction.
std::vector<Operation> OperationsOf(std::span<const Instruction> program, Arch arch,
                                    const Switches& switches);

}  // namespace lockstep::sim
