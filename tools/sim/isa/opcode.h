#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <string_view>

#include "common/runtime/arch.h"
#include "tools/sim/isa/instruction.h"

namespace lockstep::sim {

class Wave;

// The part of a compute unit that an instruction is issued to.
enum class Unit : uint8_t {
  kScalar,
  kBranch,
  kControl,  // Waits, barriers, no-ops and hints.
  kVector,
  kTranscendental,
  kMatrix,
  kScalarMemory,
  kVectorMemory,
  kLds,
  kTensor,
};

constexpr bool IsVectorAlu(Unit unit) {
  return unit == Unit::kVector || unit == Unit::kTranscendental || unit == Unit::kMatrix;
}

// The queues in which memory instructions wait to complete. Within one, a counted wait covers all
// but the youngest instructions; between them there is no order.
enum class Queue : uint8_t {
  kNone,
  kVectorLoad,  // And the stores of gfx942 and gfx950, which share the counter and the order.
  kVectorStore,
  kLds,
  kScalar,  // Out of order: only a wait for zero covers anything.
  kAsyncLoad,
  kAsyncStore,
  kTensor,
};

inline constexpr int kQueues = 8;

// Properties that the hazard rules and the timing model ask about.
struct Traits {
  bool writes_exec : 1 = false;
  bool reads_vcc : 1 = false;
  bool reads_m0 : 1 = false;
  bool reads_one_lane : 1 = false;
  bool selects_lane : 1 = false;  // Its third operand is a lane number.
  bool permutes_lanes : 1 = false;
  bool keeps_other_half : 1 = false;  // Of the register that takes its 16-bit result.
  bool is_nop : 1 = false;            // Stands for `immediate` + 1 wait states.
  bool is_single_precision_matrix : 1 = false;
  bool is_dot_product : 1 = false;
  bool is_packed_f32 : 1 = false;
  bool is_quarter_rate : 1 = false;
  bool takes_carry : 1 = false;
  bool is_packed : 1 = false;
};

struct Opcode {
  Unit unit = Unit::kScalar;
  // One letter for each leading operand: w is written, x read and written, r read, and d read
  // through the destination's slot. Further operands are read.
  std::string_view roles;
  Queue queue = Queue::kNone;
  Traits traits;
  int stored_operand = -1;  // The data of a store.
  std::function<void(Wave&, const Instruction&)> execute;
  // Optional. Completes a decoded instruction, or sets its `problem`.
  std::function<void(Instruction&)> prepare;
};

// The opcodes of one chip, by LLVM's mnemonic. A suffix marks a modifier that changes the operand
// list: "+lds" and "+return".
class OpcodeTable {
 public:
  explicit OpcodeTable(Arch arch) : arch_(arch) {}

  // `names` are separated by spaces. They may include other chips' names for the same operation:
  // the decoder yields only those that the chip has.
  void Add(std::string_view names, const Opcode& opcode);

  // Null if unknown.
  [[nodiscard]] const Opcode* Find(std::string_view name) const;

  [[nodiscard]] Arch GetArch() const { return arch_; }
  [[nodiscard]] bool IsGfx1250() const { return arch_ == Arch::kGfx1250; }

 private:
  Arch arch_;
  std::map<std::string, Opcode, std::less<>> opcodes_;
};

}  // namespace lockstep::sim
