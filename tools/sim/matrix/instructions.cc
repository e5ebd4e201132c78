#include "tools/sim/matrix/instructions.h"

#include <algorithm>
#include <array>
#include <span>
#include <string_view>
#include <vector>

#include "common/runtime/arch.h"

namespace lockstep::sim {
namespace {

using enum MatrixType;
using Table = std::vector<MatrixInstruction>;

constexpr bool kScaled = true;

// gfx950 keeps gfx942's instructions, but reads their 8-bit floats as OCP.
Table Cdna3(MatrixType fp8, MatrixType bf8) {
  return {
      {"v_mfma_f32_16x16x4_f32", 16, 16, 4, kF32, kF32, 32},
      {"v_mfma_f32_32x32x2_f32", 32, 32, 2, kF32, kF32, 64},
      {"v_mfma_f32_16x16x16_f16", 16, 16, 16, kF16, kF16, 16},
      {"v_mfma_f32_32x32x8_f16", 32, 32, 8, kF16, kF16, 32},
      {"v_mfma_f32_16x16x16_bf16", 16, 16, 16, kBf16, kBf16, 16},
      {"v_mfma_f32_32x32x8_bf16", 32, 32, 8, kBf16, kBf16, 32},
      {"v_mfma_i32_16x16x32_i8", 16, 16, 32, kInt8, kInt8, 16},
      {"v_mfma_i32_32x32x16_i8", 32, 32, 16, kInt8, kInt8, 32},
      {"v_mfma_f32_16x16x32_fp8_fp8", 16, 16, 32, fp8, fp8, 16},
      {"v_mfma_f32_16x16x32_fp8_bf8", 16, 16, 32, fp8, bf8, 16},
      {"v_mfma_f32_16x16x32_bf8_fp8", 16, 16, 32, bf8, fp8, 16},
      {"v_mfma_f32_16x16x32_bf8_bf8", 16, 16, 32, bf8, bf8, 16},
      {"v_mfma_f32_32x32x16_fp8_fp8", 32, 32, 16, fp8, fp8, 32},
      {"v_mfma_f32_32x32x16_fp8_bf8", 32, 32, 16, fp8, bf8, 32},
      {"v_mfma_f32_32x32x16_bf8_fp8", 32, 32, 16, bf8, fp8, 32},
      {"v_mfma_f32_32x32x16_bf8_bf8", 32, 32, 16, bf8, bf8, 32},
  };
}

Table Cdna4() {
  Table table = Cdna3(kE4m3, kE5m2);
  const Table added = {
      {"v_mfma_f32_16x16x32_f16", 16, 16, 32, kF16, kF16, 16},
      {"v_mfma_f32_32x32x16_f16", 32, 32, 16, kF16, kF16, 32},
      {"v_mfma_f32_16x16x32_bf16", 16, 16, 32, kBf16, kBf16, 16},
      {"v_mfma_f32_32x32x16_bf16", 32, 32, 16, kBf16, kBf16, 32},
      {"v_mfma_i32_16x16x64_i8", 16, 16, 64, kInt8, kInt8, 16},
      {"v_mfma_i32_32x32x32_i8", 32, 32, 32, kInt8, kInt8, 32},
      {"v_mfma_f32_16x16x128_f8f6f4", 16, 16, 128, kByFormat, kByFormat, 16},
      {"v_mfma_f32_32x32x64_f8f6f4", 32, 32, 64, kByFormat, kByFormat, 32},
      {"v_mfma_scale_f32_16x16x128_f8f6f4", 16, 16, 128, kByFormat, kByFormat, 16, kScaled},
      {"v_mfma_scale_f32_32x32x64_f8f6f4", 32, 32, 64, kByFormat, kByFormat, 32, kScaled},
  };
  table.insert(table.end(), added.begin(), added.end());
  return table;
}

// The cycles are those of the B0 stepping.
Table Cdna5() {
  return {
      {"v_wmma_f32_16x16x4_f32", 16, 16, 4, kF32, kF32, 16},
      {"v_wmma_f32_16x16x32_f16", 16, 16, 32, kF16, kF16, 8},
      {"v_wmma_f32_16x16x32_bf16", 16, 16, 32, kBf16, kBf16, 8},
      {"v_wmma_i32_16x16x64_iu8", 16, 16, 64, kInt8, kInt8, 16},
      {"v_wmma_f32_16x16x64_fp8_fp8", 16, 16, 64, kE4m3, kE4m3, 4},
      {"v_wmma_f32_16x16x64_fp8_bf8", 16, 16, 64, kE4m3, kE5m2, 4},
      {"v_wmma_f32_16x16x64_bf8_fp8", 16, 16, 64, kE5m2, kE4m3, 4},
      {"v_wmma_f32_16x16x64_bf8_bf8", 16, 16, 64, kE5m2, kE5m2, 4},
      {"v_wmma_f32_16x16x128_fp8_fp8", 16, 16, 128, kE4m3, kE4m3, 8},
      {"v_wmma_f32_16x16x128_fp8_bf8", 16, 16, 128, kE4m3, kE5m2, 8},
      {"v_wmma_f32_16x16x128_bf8_fp8", 16, 16, 128, kE5m2, kE4m3, 8},
      {"v_wmma_f32_16x16x128_bf8_bf8", 16, 16, 128, kE5m2, kE5m2, 8},
      {"v_wmma_f32_16x16x128_f8f6f4", 16, 16, 128, kByFormat, kByFormat, 4},
      {"v_wmma_scale_f32_16x16x128_f8f6f4", 16, 16, 128, kByFormat, kByFormat, 4, kScaled},
      {"v_wmma_f32_32x16x128_f4", 32, 16, 128, kE2m1, kE2m1, 8},
      {"v_wmma_scale_f32_32x16x128_f4", 32, 16, 128, kE2m1, kE2m1, 8, kScaled},
  };
}

Table On(Arch arch, Table table) {
  for (MatrixInstruction& instruction : table) instruction.arch = arch;
  return table;
}

MatrixType Resolve(MatrixType type, int format) {
  constexpr std::array<MatrixType, kMatrixFormats> kTypes = {kE4m3, kE5m2, kE2m3, kE3m2, kE2m1};
  return type == kByFormat ? kTypes.at(format) : type;
}

}  // namespace

std::span<const MatrixInstruction> MatrixInstructions(Arch arch) {
  // Never destroyed: a stream's thread may still be running at exit.
  static const auto* const tables =
      new std::array{On(Arch::kGfx942, Cdna3(kE4m3Fnuz, kE5m2Fnuz)), On(Arch::kGfx950, Cdna4()),
                     On(Arch::kGfx1250, Cdna5())};
  return tables->at(static_cast<int>(arch));
}

const MatrixInstruction* FindMatrixInstruction(Arch arch, std::string_view name) {
  const auto table = MatrixInstructions(arch);
  const auto found = std::ranges::find(table, name, &MatrixInstruction::name);
  return found == table.end() ? nullptr : &*found;
}

bool ValidOptions(const MatrixInstruction& instruction, const MatrixOptions& options) {
  const auto both_below = [](int limit, int a, int b) {
    return std::min(a, b) >= 0 && std::max(a, b) < limit;
  };
  if (instruction.type_a == kByFormat &&
      !both_below(kMatrixFormats, options.format_a, options.format_b)) {
    return false;
  }
  return !instruction.scaled ||
         both_below(IsWmma(instruction) ? 2 : 4, options.scale_select_a, options.scale_select_b);
}

MatrixType TypeOfA(const MatrixInstruction& instruction, const MatrixOptions& options) {
  return Resolve(instruction.type_a, options.format_a);
}

MatrixType TypeOfB(const MatrixInstruction& instruction, const MatrixOptions& options) {
  return Resolve(instruction.type_b, options.format_b);
}

int BusyCycles(const MatrixInstruction& instruction, const MatrixOptions& options) {
  if (instruction.type_a != kByFormat) return instruction.cycles;
  const int widest =
      std::max(BitsOf(TypeOfA(instruction, options)), BitsOf(TypeOfB(instruction, options)));
  const int widest_at_full_rate = IsWmma(instruction) ? 4 : 6;
  return instruction.cycles * (widest > widest_at_full_rate ? 2 : 1);
}

}  // namespace lockstep::sim
