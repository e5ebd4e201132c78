// gfx942's arithmetic against results that AMD captured on an MI300X.
#include <gtest/gtest.h>

#include <bit>
#include <cstdint>
#include <iostream>
#include <sstream>
#include <string>
#include <vector>

#include "common/runtime/arch.h"
#include "tools/sim/matrix/matrix.h"
#include "tools/sim/matrix/test_operands.h"

namespace lockstep::sim {
namespace {

// The instruction, then a row of A, a column of B, C and D as the bits of floats.
using Capture = std::vector<std::string>;

// Trailing zeros may be left out.
std::vector<uint32_t> Words(const std::string& text) {
  std::vector<uint32_t> words;
  std::istringstream stream(text);
  for (std::string word; stream >> word;) {
    word.resize(8, '0');
    words.push_back(std::stoul(word, nullptr, 16));
  }
  return words;
}

void ExpectReproduced(const Capture& capture) {
  ASSERT_EQ(capture.size(), 5);
  SCOPED_TRACE(capture[0] + " giving " + capture[4]);
  const MatrixInstruction& instruction = Named(Arch::kGfx942, capture[0]);
  const std::vector<uint32_t> a = Words(capture[1]);
  const std::vector<uint32_t> b = Words(capture[2]);
  ASSERT_EQ(a.size(), instruction.k);
  ASSERT_EQ(b.size(), instruction.k);
  constexpr int kRow = 13;
  constexpr int kColumn = 6;
  TestOperands operands(instruction);
  for (int k = 0; k < instruction.k; ++k) {
    operands.Set(MatrixOperand::kA, kRow, k, std::bit_cast<float>(a[k]));
    operands.Set(MatrixOperand::kB, k, kColumn, std::bit_cast<float>(b[k]));
  }
  operands.SetBits(MatrixOperand::kAccumulator, kRow, kColumn, Words(capture[3]).at(0));
  const uint32_t d = Words(capture[4]).at(0);
  operands.Multiply();
  EXPECT_EQ(operands.BitsOfD(kRow, kColumn), d);
  operands.MultiplyPlainly();
  EXPECT_EQ(operands.BitsOfD(kRow, kColumn), d);
}

// From the test fixtures of AMD's rocjitsu (github.com/ROCm/rocm-systems, MIT licence).
TEST(CapturesTest, OneOfEachKind) {
  const std::vector<Capture> captures = {
      {"v_mfma_f32_32x32x8_f16", "3e9c4 3ed32 3f694 bd542 3f116 3f168 be1a6 bc804",
       "bef46 3ef6a bf5c be816 3f5c8 3e93e bd13c 3f36e", "bf0b5907", "bf1bace5"},
      {"v_mfma_f32_32x32x8_bf16", "ce1 3587 a5cc 2294 5cc4 2562 5bbc d42f",
       "cf8a b92b 4af d724 4165 a8e4 c567 d122", "c1c28f9f", "65dcd64f"},
      {"v_mfma_f32_32x32x16_fp8_fp8",
       "c2c c07 c34 3fa c35 c34 400 3cd bc6 bd2 c15 3ff c18 bf0 41b c0a",
       "430 bd5 418 bea 434 c35 be9 3e6 3f9 3e8 bf1 be7 be8 3bc 3f4 3ce", "3f5f3170", "c66f92b6"},
      {"v_mfma_f32_32x32x16_bf8_bf8",
       "c60 c16 c70 3fc c72 c70 408 3a2 b94 bac c32 406 c38 be8 43e c1c",
       "468 bb2 438 bdc 470 c72 bda 3d4 3fa 3d8 bea bd6 bd8 384 3f0 3a4", "3f5f3170", "cd07fff4"},
      {"v_mfma_f32_32x32x8_bf16", "7f62 be6e bf6a 3e0b ff62 3e61 3f4a 7f8",
       "be61 be61 bf79 bebf 3d75 3f5e bdf2 bed9", "7fc", "ffc"},
  };
  for (const Capture& capture : captures) ExpectReproduced(capture);
}

TEST(CapturesTest, EveryCaptureInAmdsFile) {
  const auto folder = AmdDataFolder();
  if (!folder) GTEST_SKIP() << "LOCKSTEP_AMD_DATA is not set";
  const std::vector<Capture> rows = ReadCsv(*folder / "mi300x_mfma_captures.csv");
  ASSERT_GT(rows.size(), 1);
  for (size_t i = 1; i < rows.size(); ++i) ExpectReproduced(rows[i]);
  std::cout << rows.size() - 1 << " captures compared\n";
}

}  // namespace
}  // namespace lockstep::sim
