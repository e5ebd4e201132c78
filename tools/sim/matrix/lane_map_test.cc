#include "tools/sim/matrix/lane_map.h"

#include <gtest/gtest.h>

#include <array>
#include <filesystem>
#include <iostream>
#include <set>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "common/runtime/arch.h"
#include "tools/sim/matrix/instructions.h"
#include "tools/sim/matrix/test_operands.h"

namespace lockstep::sim {
namespace {

using enum MatrixOperand;
using enum Arch;

// "[row][column]", or nothing.
std::string CellText(const MatrixInstruction& instruction, const MatrixOptions& options,
                     MatrixOperand operand, int lane, int element) {
  const auto cell = CellAt(instruction, options, operand, lane, element);
  if (!cell) return "";
  return "[" + std::to_string(cell->row) + "][" + std::to_string(cell->column) + "]";
}

// Compares a table of AMD's Matrix Instruction Calculator, named INSTRUCTION.OPERAND.csv.
void ExpectTable(Arch arch, const std::filesystem::path& path, int& cells) {
  SCOPED_TRACE(path.string());
  const MatrixInstruction& instruction = Named(arch, path.stem().stem().string());
  const std::string letter = path.stem().extension().string().substr(1);
  const MatrixOperand operand = std::array{kA, kB, kAccumulator, kAccumulator}.at(letter[0] - 'A');
  const int elements = ShapeOf(instruction, {}, operand).ElementsPerLane();
  const auto rows = ReadCsv(path);
  ASSERT_EQ(rows.size(), 1 + LaneCount(instruction));
  for (int lane = 0; lane < LaneCount(instruction); ++lane) {
    std::vector<std::string> expected = {std::to_string(lane)};
    for (int element = 0; element < elements; ++element, ++cells) {
      expected.push_back(letter + CellText(instruction, {}, operand, lane, element));
    }
    ASSERT_EQ(rows[1 + lane], expected);
  }
}

TEST(LaneMapTest, EveryCellOfAmdsTables) {
  const auto folder = AmdDataFolder();
  if (!folder) GTEST_SKIP() << "LOCKSTEP_AMD_DATA is not set";
  for (const Arch arch : {kGfx942, kGfx950}) {
    int cells = 0;
    for (const auto& file : std::filesystem::directory_iterator(*folder / "mfma_layouts")) {
      ExpectTable(arch, file.path(), cells);
    }
    EXPECT_GT(cells, 0);
    std::cout << cells << " cells compared on " << ArchName(arch) << "\n";
  }
}

TEST(LaneMapTest, KnownCells) {
  struct Known {
    Arch arch;
    std::string_view instruction;
    MatrixOperand operand;
    int lane, element;
    std::string_view cell;
    MatrixOptions options = {};
  };
  const std::vector<Known> cells = {
      // From AMD's Matrix Instruction Calculator (MIT licence).
      {kGfx942, "v_mfma_f32_16x16x16_bf16", kA, 37, 2, "[5][10]"},
      {kGfx942, "v_mfma_f32_16x16x16_bf16", kAccumulator, 50, 1, "[13][2]"},
      {kGfx942, "v_mfma_f32_32x32x8_f16", kB, 45, 3, "[7][13]"},
      {kGfx942, "v_mfma_f32_32x32x8_f16", kAccumulator, 33, 14, "[30][1]"},
      {kGfx942, "v_mfma_i32_16x16x32_i8", kB, 63, 5, "[29][15]"},
      {kGfx942, "v_mfma_f32_32x32x16_fp8_fp8", kA, 34, 6, "[2][14]"},
      {kGfx942, "v_mfma_f32_16x16x4_f32", kA, 19, 0, "[3][1]"},
      // Worked from the CDNA4 and CDNA5 ISA guides, Composable Kernel and rocjitsu.
      {kGfx950, "v_mfma_f32_16x16x32_bf16", kA, 37, 6, "[5][22]"},
      {kGfx950, "v_mfma_i32_32x32x32_i8", kB, 40, 15, "[31][8]"},
      {kGfx950, "v_mfma_f32_16x16x128_f8f6f4", kA, 17, 18, "[1][82]"},
      {kGfx950, "v_mfma_f32_16x16x128_f8f6f4", kA, 17, 18, "[1][50]", {.format_a = 4}},
      {kGfx950, "v_mfma_f32_32x32x64_f8f6f4", kB, 33, 16, "[48][1]"},
      {kGfx950,
       "v_mfma_scale_f32_16x16x128_f8f6f4",
       kScaleA,
       35,
       1,
       "[3][2]",
       {.scale_select_a = 1}},
      {kGfx950, "v_mfma_scale_f32_16x16x128_f8f6f4", kScaleA, 35, 0, "", {.scale_select_a = 1}},
      {kGfx1250, "v_wmma_f32_16x16x32_bf16", kA, 19, 10, "[3][26]"},
      {kGfx1250, "v_wmma_f32_16x16x32_bf16", kAccumulator, 19, 5, "[13][3]"},
      {kGfx1250, "v_wmma_i32_16x16x64_iu8", kB, 4, 25, "[49][4]"},
      {kGfx1250, "v_wmma_f32_16x16x4_f32", kA, 18, 1, "[2][3]"},
      {kGfx1250, "v_wmma_f32_16x16x128_f8f6f4", kA, 16, 33, "[0][81]"},
      {kGfx1250, "v_wmma_f32_16x16x128_f8f6f4", kA, 16, 33, "[0][97]", {.format_a = 2}},
      {kGfx1250,
       "v_wmma_scale_f32_16x16x128_f8f6f4",
       kScaleB,
       21,
       3,
       "[3][5]",
       {.scale_select_b = 1}},
      {kGfx1250, "v_wmma_scale_f32_16x16x128_f8f6f4", kScaleB, 21, 3, ""},
  };
  for (const Known& known : cells) {
    EXPECT_EQ(CellText(Named(known.arch, known.instruction), known.options, known.operand,
                       known.lane, known.element),
              known.cell)
        << known.instruction << " lane " << known.lane;
  }
}

void ExpectEachCellOnce(const MatrixInstruction& instruction, const MatrixOptions& options,
                        MatrixOperand operand) {
  const OperandShape shape = ShapeOf(instruction, options, operand);
  std::set<std::pair<int, int>> seen;
  for (int lane = 0; lane < LaneCount(instruction); ++lane) {
    for (int element = 0; element < shape.ElementsPerLane(); ++element) {
      const auto cell = CellAt(instruction, options, operand, lane, element);
      if (!cell) continue;
      ASSERT_TRUE(cell->row < shape.rows && cell->column < shape.columns &&
                  seen.emplace(cell->row, cell->column).second);
    }
  }
  EXPECT_EQ(seen.size(), shape.registers == 0 ? 0 : shape.rows * shape.columns);
}

TEST(LaneMapTest, EveryElementHasExactlyOnePlace) {
  for (const Arch arch : kArchs) {
    for (const MatrixInstruction& instruction : MatrixInstructions(arch)) {
      SCOPED_TRACE(instruction.name);
      const int formats = instruction.type_a == MatrixType::kByFormat ? kMatrixFormats : 1;
      for (int format = 0; format < formats; ++format) {
        for (const MatrixOperand operand : {kA, kB, kAccumulator, kScaleA, kScaleB}) {
          ExpectEachCellOnce(instruction,
                             {.format_a = format, .format_b = format, .scale_select_a = format % 2},
                             operand);
        }
      }
    }
  }
}

TEST(InstructionsTest, CyclesFollowTheWidestFormat) {
  const MatrixInstruction& mfma = Named(kGfx950, "v_mfma_f32_16x16x128_f8f6f4");
  EXPECT_EQ(BusyCycles(mfma, {.format_a = 4, .format_b = 2}), 16);
  EXPECT_EQ(BusyCycles(mfma, {.format_a = 4, .format_b = 1}), 32);
  const MatrixInstruction& wmma = Named(kGfx1250, "v_wmma_f32_16x16x128_f8f6f4");
  EXPECT_EQ(BusyCycles(wmma, {.format_a = 4, .format_b = 4}), 4);
  EXPECT_EQ(BusyCycles(wmma, {.format_a = 4, .format_b = 2}), 8);
  EXPECT_FALSE(ValidOptions(wmma, {.format_a = 5}));
  EXPECT_EQ(FindMatrixInstruction(kGfx942, mfma.name), nullptr);
}

}  // namespace
}  // namespace lockstep::sim
