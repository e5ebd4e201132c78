// What a workgroup did, as far as time is concerned.
#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "tools/sim/isa/opcode.h"

namespace lockstep::sim {

// One execution of one instruction by one wave.
struct Step {
  uint32_t instruction = 0;  // Its index in the program.
  uint32_t bytes = 0;        // Through the L1 port, where a part of 64 bytes counts as a whole.
  uint32_t l2_bytes = 0;     // Read from L2 or written to it.
  uint32_t first_line = 0;   // In Trace::missed_lines, where a read of L2 has its lines.
  uint16_t lines = 0;
  uint16_t lds_cycles = 0;
  uint8_t producer_distance : 4 = 0;  // Steps back to the last ALU result that it reads; 0 if none.
  uint8_t lds_segment : 4 = 0;
  bool is_write : 1 = false;
  bool signals : 1 = false;
  bool awaits : 1 = false;
  bool waits : 1 = false;
  bool holds_wave : 1 = false;  // A WMMA, for all its cycles.
  bool holds_valu : 1 = false;  // Likewise.
  bool reads_arguments : 1 = false;
};

inline constexpr uint8_t kNoWait = 0xFF;
using WaitCounts = std::array<uint8_t, kQueues>;

struct Trace {
  uint64_t workgroup = 0;
  std::vector<std::vector<Step>> waves;
  std::vector<WaitCounts> waits;  // By instruction.
  std::vector<uint64_t> missed_lines;

  // Totals of all waves.
  double l1_miss_bytes = 0;
  double l2_read_bytes = 0;  // Less, where a multicast serves several workgroups.
  double written_bytes = 0;
  double lds_conflict_cycles = 0;
  std::vector<uint32_t> conflicts;  // Cycles, by instruction.

  // A measure of its length that a survey can take cheaply.
  [[nodiscard]] double Work() const { return static_cast<double>(waves.front().size()); }
};

}  // namespace lockstep::sim
