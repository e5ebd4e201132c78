#include "tools/coverage/errata.h"

#include <algorithm>
#include <cstdint>
#include <limits>
#include <optional>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "common/runtime/kernel_entry.h"
#include "tools/sim/checks/hazards.h"
#include "tools/sim/code_object.h"
#include "tools/sim/fault.h"
#include "tools/sim/isa/opcode.h"
#include "tools/sim/program.h"

namespace lockstep::coverage {
namespace {

using sim::Instruction;

// No rule asks for more wait states.
constexpr int kLongestSpacing = 24;

void FollowOffsets(const Instruction& instruction, sim::SlotOffsets& offsets) {
  if (instruction.mnemonic != "s_set_vgpr_msb") return;
  for (int slot = 0; slot < 4; ++slot)
    offsets.at(slot) = 256 * (instruction.immediate >> 2 * slot & 3);
}

// Null unless it is a branch.
const Instruction* TargetOf(const Instruction& instruction, const sim::Program& program) {
  if (!instruction.mnemonic.starts_with("s_cbranch") && instruction.mnemonic != "s_branch") {
    return nullptr;
  }
  const int distance = 4 * static_cast<int16_t>(instruction.immediate);
  return program.At(instruction.offset + instruction.size + distance);
}

bool FallsThrough(const Instruction& instruction) {
  return instruction.mnemonic != "s_branch" && instruction.mnemonic != "s_endpgm";
}

struct Path {
  const Instruction* next;
  sim::Hazards hazards;
  sim::SlotOffsets offsets = {};
  int left = std::numeric_limits<int>::max();

  void Step(const Instruction& instruction) {
    const Instruction* const partner = instruction.partner.get();
    hazards.Check(instruction, offsets);
    if (partner != nullptr) hazards.Check(*partner, offsets);
    hazards.Record(instruction, offsets);
    if (partner != nullptr) hazards.Record(*partner, offsets);
    hazards.Pass(instruction);
    FollowOffsets(instruction, offsets);
  }
};

// The simulator sees only the paths that a test takes. This walks the code in order, and from each
// branch as far as what came before it still matters.
std::string MissingWaitStates(const KernelUnderTest& subject) {
  const sim::Program& program = subject.program;
  const sim::Hazards fresh(subject.object.arch, subject.kernel.vector_registers, {});
  const Instruction* const end = std::to_address(program.Instructions().end());
  std::vector<Path> paths = {{program.Instructions().data(), fresh}};
  while (!paths.empty()) {
    Path& path = paths.back();
    if (path.next == end || path.left-- == 0) {
      paths.pop_back();
      continue;
    }
    const Instruction& instruction = *path.next++;
    if (instruction.opcode == nullptr) return Describe(instruction) + ": " + instruction.problem;
    try {
      path.Step(instruction);
    } catch (const sim::Fault& fault) {
      return Describe(instruction) + ": " + fault.detail;
    }
    std::optional<Path> taken;
    if (const Instruction* const target = TargetOf(instruction, program)) {
      taken = {target, path.hazards, path.offsets, std::min(path.left, kLongestSpacing)};
    }
    if (!FallsThrough(instruction)) {
      path.hazards = fresh;
      if (path.left < kLongestSpacing) path.left = 0;
    }
    if (taken) paths.push_back(*std::move(taken));
  }
  return "";
}

using Predicate = bool (*)(const Instruction&);

template <Predicate kIsForbidden>
std::string Any(const KernelUnderTest& subject) {
  const auto code = subject.program.Instructions();
  const auto found = std::ranges::find_if(code, kIsForbidden);
  return found == code.end() ? "" : Describe(*found);
}

// Finds a path from a first instruction to a second on which none separates them.
template <Predicate kIsFirst, Predicate kIsSecond, Predicate kSeparates>
std::string Sequence(const KernelUnderTest& subject) {
  const sim::Program& program = subject.program;
  for (const Instruction& first : program.Instructions()) {
    if (!kIsFirst(first)) continue;
    std::vector<const Instruction*> open = {program.At(first.offset + first.size)};
    std::set<const Instruction*> seen = {nullptr};
    while (!open.empty()) {
      const Instruction* const next = open.back();
      open.pop_back();
      if (!seen.insert(next).second) continue;
      if (kIsSecond(*next)) return Describe(*next) + " follows " + Describe(first);
      if (kSeparates(*next)) continue;
      open.push_back(TargetOf(*next, program));
      if (FallsThrough(*next)) open.push_back(program.At(next->offset + next->size));
    }
  }
  return "";
}

bool Always(const Instruction& /*in*/) { return true; }
bool IsTensorCopy(const Instruction& in) { return in.mnemonic.starts_with("tensor_"); }
bool IsVectorWork(const Instruction& in) {
  return in.mnemonic.starts_with("v_") && in.mnemonic != "v_nop";
}
bool IsCmpx(const Instruction& in) { return in.mnemonic.starts_with("v_cmpx"); }
bool IsPermlane(const Instruction& in) { return in.mnemonic.starts_with("v_permlane"); }
bool IsPermPk16(const Instruction& in) { return in.mnemonic.starts_with("v_perm_pk16"); }
bool SetsVgprMsb(const Instruction& in) { return in.mnemonic == "s_set_vgpr_msb"; }

bool WritesMode(const Instruction& in) {
  constexpr int kMode = 1;
  return in.mnemonic.starts_with("s_setreg") && (in.immediate & 63) == kMode;
}

bool DrainsTensorCount(const Instruction& in) {
  return in.mnemonic == "s_wait_tensorcnt" && in.immediate <= 10;
}

bool IsFmaWithLowFromHigh(const Instruction& in) {
  return in.mnemonic == "v_pk_fma_f32" && in.modifiers.op_sel != 0;
}

bool IsShortFp8Conversion(const Instruction& in) {
  return (in.mnemonic == "v_cvt_f32_fp8" || in.mnemonic == "v_cvt_f32_bf8") && in.size == 4;
}

std::string TensorCopyInClause(const KernelUnderTest& subject) {
  int left = 0;
  for (const Instruction& in : subject.program.Instructions()) {
    if (left-- > 0 && IsTensorCopy(in)) return Describe(in);
    if (in.mnemonic == "s_clause") left = (in.immediate & 63) + 1;
  }
  return "";
}

std::string DualF64WithLastRegister(const KernelUnderTest& subject) {
  sim::SlotOffsets offsets = {};
  const auto is_last = [&](const sim::Operand& operand) {
    return operand.IsVector() && operand.is_read &&
           FirstRegister(operand, offsets) + operand.count == subject.kernel.vector_registers;
  };
  for (const Instruction& in : subject.program.Instructions()) {
    FollowOffsets(in, offsets);
    if (in.partner == nullptr || !in.mnemonic.ends_with("_f64")) continue;
    if (std::ranges::any_of(in.partner->operands, is_last)) return Describe(in);
  }
  return "";
}

std::string ConversionOverItsSource(const KernelUnderTest& subject) {
  sim::SlotOffsets offsets = {};
  for (const Instruction& in : subject.program.Instructions()) {
    FollowOffsets(in, offsets);
    if (!in.mnemonic.starts_with("v_cvt_scale_")) continue;
    const int result = FirstRegister(in.operands[0], offsets);
    const int source = FirstRegister(in.operands[1], offsets);
    if (source < result + in.operands[0].count && result < source + in.operands[1].count)
      return Describe(in);
  }
  return "";
}

std::string MissingEntryWorkaround(const KernelUnderTest& subject) {
  if (HasEntryWorkaround(subject.object.CodeOf(subject.kernel))) return "";
  return "it starts with " + Describe(subject.program.Instructions().front());
}

}  // namespace

std::span<const ForbiddenForm> ForbiddenForms() {
  using enum Arch;
  static const auto* const forms = new std::vector<ForbiddenForm>{
      {"wait_states",
       {kGfx942, kGfx950},
       MissingWaitStates,
       "v_mfma_f32_16x16x16_bf16 v[0:3], v[4:5], v[6:7], 0; {=> s_nop 7}; s_cbranch_scc1 1;"
       "s_nop 15; v_mov_b32 v4, v0"},
      {"store_data",
       {kGfx942, kGfx950},
       MissingWaitStates,
       "buffer_store_dwordx4 v[4:7], v1, s[12:15], s16 offen; {=> s_nop 0}; v_mov_b32 v5, 0"},
      {"fp8_vop1",
       {kGfx942},
       Any<IsShortFp8Conversion>,
       "{v_cvt_f32_fp8_e32 v0, v1 => v_cvt_f32_fp8_sdwa v0, v1 src0_sel:BYTE_0}"},
      {"packed_fma_second",
       {kGfx950},
       Any<IsFmaWithLowFromHigh>,
       "v_pk_fma_f32 v[0:1], v[2:3], v[4:5], v[0:1] {op_sel:[0,1,0] => op_sel_hi:[1,0,1]}"},
      {"packed_fma_others",
       {kGfx950},
       Any<IsFmaWithLowFromHigh>,
       "v_pk_fma_f32 v[0:1], v[2:3], v[4:5], v[0:1] {op_sel:[1,0,0] => op_sel_hi:[0,1,1]}"},
      {"entry", {kGfx1250}, MissingEntryWorkaround, "{=> global_wb; v_nop}; v_mov_b32 v0, 0"},
      {"transcendental_source",
       {kGfx1250},
       MissingWaitStates,
       "v_sin_f32 v1, v0; {s_nop 0 => v_nop}; v_cos_f32 v0, v0"},
      {"transcendental_result",
       {kGfx1250},
       MissingWaitStates,
       "v_log_f32 v1, v0; {s_nop 0 => v_nop}; v_exp_f32 v2, v1"},
      {"wmma_registers",
       {kGfx1250},
       MissingWaitStates,
       "v_wmma_f32_16x16x32_bf16 v[20:27], v[2:9], v[10:17], v[30:37]; v_nop; v_nop; v_nop;"
       "{=> v_nop}; v_mov_b32 v30, 0"},
      {"mode_then_msb",
       {kGfx1250},
       Sequence<WritesMode, SetsVgprMsb, Always>,
       "s_setreg_imm32_b32 hwreg(HW_REG_MODE, 25, 1), 1; {=> s_nop 0}; s_set_vgpr_msb 1"},
      {"cmpx_then_permlane",
       {kGfx1250},
       Sequence<IsCmpx, IsPermlane, IsVectorWork>,
       "v_cmpx_eq_u32 v0, v1; {v_nop => v_mov_b32 v2, v2}; v_permlane16_swap_b32 v2, v3"},
      {"dual_f64",
       {kGfx1250},
       DualF64WithLastRegister,
       "v_dual_mul_f64 v[0:1], v[4:5], v[8:9] :: v_dual_mov_b32 v7, {v127 => v123}"},
      {"perm_pk16",
       {kGfx1250},
       Any<IsPermPk16>,
       "{v_perm_pk16_b4_u4 v[2:3], v4, v5, v[6:7] => v_perm_b32 v2, v4, v5, v6}"},
      {"conversion_overlap",
       {kGfx1250},
       ConversionOverItsSource,
       "v_cvt_scale_pk8_bf16_fp8 v[4:7], {v[6:7] => v[8:9]}, 0x7f"},
      {"tensor_count",
       {kGfx1250},
       Sequence<IsTensorCopy, IsTensorCopy, DrainsTensorCount>,
       "1: s_wait_tensorcnt {11 => 10}; tensor_load_to_lds s[0:3], s[4:11]; s_cbranch_scc1 1b"},
      {"tensor_clause",
       {kGfx1250},
       TensorCopyInClause,
       "s_clause 1; global_load_b32 v0, v1, s[0:1]; {=> global_load_b32 v2, v1, s[0:1]};"
       "tensor_load_to_lds s[0:3], s[4:11]"},
  };
  return *forms;
}

}  // namespace lockstep::coverage
