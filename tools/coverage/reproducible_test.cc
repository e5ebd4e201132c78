// Holds the kernels that reproducible mode can launch to instructions whose results the manuals
// fix. docs/internals/reproducible.md has the list.
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <filesystem>
#include <functional>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "tools/base/files.h"
#include "tools/sim/code_object.h"
#include "tools/sim/program.h"

namespace lockstep::coverage {
namespace {

using sim::Instruction;
using testing::Contains;
using testing::HasSubstr;
using Names = std::set<std::string>;
using Code = std::span<const Instruction* const>;

// Without the prefix of their unit. The compiler makes ldexp of products with powers of two.
bool IsFixedByIeee(const std::string& operation) {
  static const Names names = absl::StrSplit(
      "add_f32 sub_f32 subrev_f32 mul_f32 fma_f32 fmac_f32 fmaak_f32 fmamk_f32 ldexp_f32 "
      "max_f32 max3_f32 max_num_f32 max3_num_f32 min_f32 min_num_f32 "
      "maxmin_num_f32 maximum_f32 maximum3_f32 cvt_f32_fp8 "
      "add_f64 mul_f64 fma_f64 fmac_f64 fmaak_f64 fmamk_f64 "
      "cvt_f32_f16 cvt_f32_f64 cvt_f64_f32 cvt_f32_i32 cvt_f32_u32 cvt_u32_f32 "
      "cvt_f16_f32 cvt_bf16_f32 pack_b32_f16",
      ' ');
  return names.contains(operation) || operation.starts_with("cmp");
}

std::string OperationOf(const Instruction& instruction) {
  const std::string name =
      absl::StrReplaceAll(instruction.mnemonic, {{"_dual_", "_"}, {"_pk_", "_"}, {"v_s_", "v_"}});
  return name.substr(name.find('_') + 1);
}

bool HasAnyOf(const std::string& text, std::initializer_list<const char*> parts) {
  return std::ranges::any_of(parts, [&](auto part) { return absl::StrContains(text, part); });
}

// The code from the first instruction that reads the result of code[0].
Code FromFirstReader(Code code) {
  const sim::Operand& result = code[0]->operands.at(0);
  const auto is_result = [&](const sim::Operand& operand) {
    return operand.is_read && operand.kind == result.kind && operand.first <= result.first &&
           result.first < operand.first + operand.count;
  };
  const auto reads = [&](const Instruction* later) {
    return std::ranges::any_of(later->operands, is_result);
  };
  return {std::ranges::find_if(code.subspan(1), reads), code.end()};
}

// LLVM's integer division scales a reciprocal to just below 2^32 and truncates it. One Newton step
// in integers and two corrections by the remainder then make the quotient exact.
bool SeedsIntegerDivision(Code code) {
  const Code scaled = FromFirstReader(code);
  if (scaled.empty() || OperationOf(*scaled[0]) != "mul_f32") return false;
  const auto is_scale = [](const sim::Operand& operand) { return operand.integer == 0x4F7FFFFE; };
  const Code truncated = FromFirstReader(scaled);
  return std::ranges::any_of(scaled[0]->operands, is_scale) && !truncated.empty() &&
         OperationOf(*truncated[0]) == "cvt_u32_f32";
}

bool IsAllowed(Code code) {
  const Instruction& instruction = *code[0];
  const std::string operation = OperationOf(instruction);
  if (instruction.opcode == nullptr) return false;
  if (instruction.modifiers.output_scale != 1) return false;  // It flushes subnormals.
  if (operation.starts_with("rcp")) return SeedsIntegerDivision(code);
  if (instruction.matrix_cycles > 0) return HasAnyOf(operation, {"mfma_i32", "wmma_i32"});
  if (operation.starts_with("setreg")) {
    // These bits concern the replay of faults and the issue of instructions.
    return HasAnyOf(instruction.text, {"WAVE_MODE, 25, 1)", "SCHED_MODE"});
  }
  const bool only_moves =
      HasAnyOf(operation, {"read", "load", "write", "store", "permute", "swizzle"});
  if (instruction.mnemonic.starts_with("ds_")) return only_moves;
  if (HasAnyOf(operation, {"atomic", "denorm_mode", "round_mode", "prng"})) return false;
  return IsFixedByIeee(operation) ||
         !HasAnyOf(operation, {"f16", "f32", "f64", "fp8", "bf8", "fp6", "bf6", "fp4"});
}

Names Offenders(const sim::Program& program) {
  std::vector<const Instruction*> code;
  for (const Instruction& instruction : program.Instructions()) {
    code.push_back(&instruction);
    if (instruction.partner != nullptr) code.push_back(instruction.partner.get());
  }
  Names offenders;
  for (size_t i = 0; i < code.size(); ++i) {
    if (!IsAllowed(Code(code).subspan(i))) offenders.insert(code[i]->mnemonic);
  }
  return offenders;
}

// Checks the shipped kernels whose names start so. Gives the number of chips that have any.
int ForKernels(const std::string& prefix,
               const std::function<void(const sim::Kernel&, const sim::Program&)>& check) {
  std::set<Arch> archs;
  for (const auto& entry : std::filesystem::recursive_directory_iterator(".")) {
    if (entry.path().extension() != ".hsaco") continue;
    const sim::CodeObject object =
        sim::ParseCodeObject(base::ReadFile(entry.path(), sim::kMaxCodeObjectBytes).value())
            .value();
    for (const sim::Kernel& kernel : object.kernels) {
      if (!kernel.name.starts_with(prefix)) continue;
      SCOPED_TRACE(entry.path().string() + ", " + kernel.name);
      check(kernel, sim::Program(object, kernel));
      archs.insert(object.arch);
    }
  }
  return static_cast<int>(archs.size());
}

TEST(Reproducible, KernelsHaveOnlyInstructionsWithFixedResults) {
  for (const char* prefix : {"reproducible_", "gemm_i8", "gdn_chunk_offsets", "gdn_decode"}) {
    const int chips = ForKernels(prefix, [](const sim::Kernel& kernel, const auto& program) {
      EXPECT_EQ(Offenders(program), Names());
      EXPECT_EQ(kernel.entry.mode, 0xF0) << "Rounding must be to nearest, with subnormals kept.";
      EXPECT_EQ(kernel.scratch_bytes, 0);
    });
    EXPECT_EQ(chips, kArchs.size()) << prefix;
  }
}

TEST(Reproducible, ScanRejectsAFastKernel) {
  const int chips =
      ForKernels("prefill_bf16_64_runs", [](const sim::Kernel&, const sim::Program& program) {
        const Names offenders = Offenders(program);
        EXPECT_THAT(offenders, Contains(HasSubstr("ma_f32_")));
        EXPECT_THAT(offenders, Contains("v_exp_f32"));
        EXPECT_THAT(offenders, Contains("v_rcp_f32"));
      });
  EXPECT_EQ(chips, kArchs.size());
}

}  // namespace
}  // namespace lockstep::coverage
