// Counts of instructions by kind. They need no model, and not even that the simulator knows the
// instructions.
#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <span>
#include <string>
#include <string_view>

#include "tools/sim/isa/disassembler.h"

namespace lockstep::inspect {

enum class Kind : uint8_t {
  kMatrix,
  kVector,
  kTranscendental,
  kLds,
  kMemory,  // Global and buffer accesses, async copies and tensor DMA.
  kScratch,
  kScalar,  // Scalar loads included.
  kBranch,
  kWait,
  kBarrier,
  kNop,  // And scheduling hints.
  kUndecoded,
};

inline constexpr int kKinds = static_cast<int>(Kind::kUndecoded) + 1;

std::string_view KindName(Kind kind);

// Without the suffix that names the encoding. A dual-issue pair goes by its first half.
std::string_view Mnemonic(const sim::DisassembledLine& line);

Kind KindOf(const sim::DisassembledLine& line);

class InstructionMix {
 public:
  using Counts = std::map<std::string, int>;

  explicit InstructionMix(std::span<const sim::DisassembledLine> lines);

  [[nodiscard]] int Total() const { return total_; }
  [[nodiscard]] int Count(Kind kind) const;

  // By mnemonic. A buffer load that goes straight to LDS has " lds" appended.
  [[nodiscard]] const Counts& Mnemonics(Kind kind) const {
    return mnemonics_.at(static_cast<size_t>(kind));
  }

  // All instructions per matrix instruction; infinite if there is none.
  [[nodiscard]] double PerMatrixInstruction() const;

 private:
  int total_;
  std::array<Counts, kKinds> mnemonics_;
};

}  // namespace lockstep::inspect
