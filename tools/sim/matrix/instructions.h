// The dense matrix instructions of each chip, and what an encoding can choose about them.
#pragma once

#include <cstdint>
#include <span>
#include <string_view>

#include "common/runtime/arch.h"

namespace lockstep::sim {

// The type of A's or B's elements. The first seven are those of SmallFloat, in its order.
enum class MatrixType : uint8_t {
  kE4m3,
  kE5m2,
  kE4m3Fnuz,
  kE5m2Fnuz,
  kE2m3,
  kE3m2,
  kE2m1,
  kF16,
  kBf16,
  kF32,
  kInt8,
  kByFormat,  // f8f6f4: MatrixOptions decide.
};

// D[m][n] = A[m][k] * B[k][n] + C[m][n].
struct MatrixInstruction {
  std::string_view name;  // LLVM's mnemonic without a suffix: "v_mfma_f32_16x16x16_bf16".
  int m, n, k;
  MatrixType type_a, type_b;
  int cycles;  // With the fastest formats; see BusyCycles.
  bool scaled;
  Arch arch;
};

// An instruction ignores the options that it does not have.
struct MatrixOptions {
  // f8f6f4 (cbsz and blgp, or matrix_a_fmt and matrix_b_fmt): 0 e4m3, 1 e5m2, 2 e2m3, 3 e3m2,
  // 4 e2m1.
  int format_a = 0, format_b = 0;
  // WMMA's iu8. The int8 MFMAs are always signed.
  bool signed_a = false, signed_b = false;
  // Integer sums saturate.
  bool clamp = false;
  // MFMA: which byte of the scale register, 0..3. WMMA: which half of its lanes, 0..1.
  int scale_select_a = 0, scale_select_b = 0;
};

inline constexpr int kMatrixFormats = 5;
inline constexpr int kScaleBlock = 32;  // Values of k that share a scale.

std::span<const MatrixInstruction> MatrixInstructions(Arch arch);

// Null if the chip has no such instruction.
const MatrixInstruction* FindMatrixInstruction(Arch arch, std::string_view name);

// Whether formats and scale selects are in range. Everything else that takes options assumes so.
bool ValidOptions(const MatrixInstruction& instruction, const MatrixOptions& options);

// Never kByFormat.
MatrixType TypeOfA(const MatrixInstruction& instruction, const MatrixOptions& options);
MatrixType TypeOfB(const MatrixInstruction& instruction, const MatrixOptions& options);

// How long one SIMD's matrix unit is busy.
int BusyCycles(const MatrixInstruction& instruction, const MatrixOptions& options);

constexpr bool IsWmma(const MatrixInstruction& instruction) {
  return instruction.arch == Arch::kGfx1250;
}

constexpr int LaneCount(const MatrixInstruction& instruction) {
  return IsWmma(instruction) ? 32 : 64;
}

constexpr int BitsOf(MatrixType type) {
  switch (type) {
    case MatrixType::kE2m1:
      return 4;
    case MatrixType::kE2m3:
    case MatrixType::kE3m2:
      return 6;
    case MatrixType::kF16:
    case MatrixType::kBf16:
      return 16;
    case MatrixType::kF32:
      return 32;
    default:
      return 8;
  }
}

}  // namespace lockstep::sim
