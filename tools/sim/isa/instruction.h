#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "tools/sim/lanes.h"

namespace lockstep::sim {

struct Opcode;

// Scalar registers are numbered alike on all chips.
inline constexpr int kVcc = 106;
inline constexpr int kFirstTtmp = 108;
inline constexpr int kM0 = 124;
inline constexpr int kExec = 126;
inline constexpr int kScalarRegisters = 128;

// The slot of an instruction that a vector register fills. s_set_vgpr_msb and VGPR indexing add an
// offset to register numbers per slot.
enum class Slot : uint8_t { kSource0, kSource1, kSource2, kDestination, kFixed };

struct Operand {
  enum class Kind : uint8_t {
    kNone,  // "off", "null", or a symbol whose value is in Instruction::immediate.
    kScalar,
    kVector,
    kScc,
    kInteger,
    kReal,  // An inline constant, whose bits depend on the type that is read.
  };

  Kind kind = Kind::kNone;
  Slot slot = Slot::kFixed;
  bool is_read = false;
  bool is_written = false;
  bool negate = false;
  bool absolute = false;
  bool sign_extend = false;
  bool high_half = false;
  int first = 0;  // Register number.
  int count = 0;
  int64_t integer = 0;
  double real = 0;

  [[nodiscard]] bool IsScalar() const { return kind == Kind::kScalar; }
  [[nodiscard]] bool IsVector() const { return kind == Kind::kVector; }
};

// What is added to the numbers of vector registers, by Slot.
using SlotOffsets = std::array<int, 5>;

inline int FirstRegister(const Operand& operand, const SlotOffsets& offsets) {
  return operand.IsVector() ? operand.first + offsets[static_cast<size_t>(operand.slot)]
                            : operand.first;
}

// A run of bits within a register.
struct BitField {
  uint8_t shift = 0;
  uint8_t width = 32;
};

// Sub-dword addressing (gfx942, gfx950).
struct Sdwa {
  enum class Unused : uint8_t { kZero, kSignExtend, kPreserve };
  std::array<BitField, 2> sources;
  BitField destination;
  Unused unused = Unused::kZero;
};

// Data-parallel primitives: the first source comes from another lane.
struct Dpp {
  static constexpr int8_t kNoLane = -1;
  std::array<int8_t, kMaxLanes> source_lane = {};
  int row_mask = 0xF;
  int bank_mask = 0xF;
  bool zero_invalid = false;
  bool fetch_inactive = false;
};

struct Modifiers {
  // Memory.
  int offset = 0;
  int offset0 = 0;
  int offset1 = 0;
  bool vector_offset = false;  // offen
  bool to_lds = false;
  bool scale_offset = false;
  bool returns = false;   // An atomic gives back the old value.
  bool coherent = false;  // The access bypasses the near caches, as polling must.

  // Vector ALU. The masks have one bit per source.
  bool clamp = false;
  float output_scale = 1;
  int op_sel = 0;
  int op_sel_hi = kDefaultSelect;
  int neg_lo = 0;
  int neg_hi = 0;
  int truth_table = 0;
  int byte_select = 0;
  std::unique_ptr<Sdwa> sdwa;
  std::unique_ptr<Dpp> dpp;

  // Matrix, for A and B.
  std::array<int, 2> format = {};
  std::array<int, 2> scale_row = {};

  static constexpr int kDefaultSelect = -1;
};

struct Instruction {
  const Opcode* opcode = nullptr;
  std::vector<Operand> operands;
  Modifiers modifiers;
  uint16_t immediate = 0;                // The low half of the first word.
  int matrix_cycles = 0;                 // How long it keeps the matrix unit busy.
  std::unique_ptr<Instruction> partner;  // The second half of a dual-issue pair.

  uint32_t offset = 0;  // From the start of the kernel.
  uint32_t size = 0;
  std::string mnemonic;  // Without the suffix that names the encoding.
  std::string text;
  std::string problem;  // Why it cannot run, if there is no opcode.
};

// Names an instruction in a diagnosis.
std::string Describe(const Instruction& instruction);

}  // namespace lockstep::sim
