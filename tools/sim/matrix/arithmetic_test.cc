#include <gtest/gtest.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstdint>
#include <limits>
#include <random>
#include <string>
#include <vector>

#include "common/runtime/arch.h"
#include "tools/sim/lanes.h"
#include "tools/sim/matrix/formats.h"
#include "tools/sim/matrix/matrix.h"
#include "tools/sim/matrix/model.h"
#include "tools/sim/matrix/test_operands.h"

namespace lockstep::sim {
namespace {

using enum MatrixOperand;

constexpr float kInfinity = std::numeric_limits<float>::infinity();

class Random {
 public:
  explicit Random(uint32_t seed) : engine_(seed) {}

  uint32_t Bits() { return engine_(); }
  int Between(int low, int high) { return low + static_cast<int>(Bits() % (high - low + 1)); }
  float Uniform() { return static_cast<float>(static_cast<int32_t>(Bits())) * 0x1p-31F; }

  // Near 2^exponent, with at most `bits` significant bits.
  float Near(int exponent, int bits) {
    const int significand = Between(1 << (bits - 1), (1 << bits) - 1);
    return std::ldexp(static_cast<float>(Bits() % 2 == 0 ? significand : -significand),
                      exponent - bits + 1);
  }

 private:
  std::mt19937 engine_;
};

template <typename Value>
void Fill(const MatrixInstruction& instruction, TestOperands& operands, MatrixOperand operand,
          Value value) {
  const OperandShape shape = ShapeOf(instruction, {}, operand);
  for (int row = 0; row < shape.rows; ++row) {
    for (int column = 0; column < shape.columns; ++column) {
      operands.Set(operand, row, column, value(row, column));
    }
  }
}

MatrixOptions RandomOptions(const MatrixInstruction& instruction, Random& random) {
  const int last_select = IsWmma(instruction) ? 1 : 3;
  const auto coin = [&] { return random.Between(0, 1) == 1; };
  return {random.Between(0, 4),           random.Between(0, 4),          coin(), coin(), coin(),
          random.Between(0, last_select), random.Between(0, last_select)};
}

void FillWithRandomBits(TestOperands& operands, Random& random) {
  for (const MatrixOperand operand : {kA, kB, kAccumulator, kScaleA, kScaleB}) {
    for (Lanes& lanes : operands[operand])
      std::ranges::generate(lanes, [&] { return random.Bits(); });
  }
}

// Each call picks its own magnitudes, spread, precision and share of zeros and special values.
// Short significands make ties and cancellations common, and so show the floors.
void FillAdversarially(const MatrixInstruction& instruction, TestOperands& operands,
                       Random& random) {
  const bool wide =
      instruction.type_a == MatrixType::kBf16 || instruction.type_a == MatrixType::kF32;
  const int reach = wide ? 70 : BitsOf(instruction.type_a) / 2 - 2;
  const int centre = random.Between(-reach - 6, reach - 2);
  const int spread = random.Between(0, 14);
  const int zeros = random.Between(0, 2) * 45;
  const bool specials = random.Between(0, 5) == 0;
  const auto value = [&](int low, int high, int bits) {
    if (specials && random.Between(0, 99) == 0) {
      return std::array{kInfinity, -kInfinity, NAN, 0x1p-133F, 0x1p127F}.at(random.Between(0, 4));
    }
    if (random.Between(0, 99) < zeros) return random.Between(0, 1) == 0 ? 0.0F : -0.0F;
    return random.Near(random.Between(low, high), random.Between(1, bits));
  };
  const int bits = random.Between(1, 11);
  const auto input = [&](int, int) { return value(centre - spread, centre, bits); };
  Fill(instruction, operands, kA, input);
  Fill(instruction, operands, kB, input);
  const int c_spread = random.Between(0, 40);
  Fill(instruction, operands, kAccumulator,
       [&](int, int) { return value((2 * centre) - c_spread, (2 * centre) + c_spread, 24); });
  const int scale = random.Between(0, 235);
  for (const MatrixOperand operand : {kScaleA, kScaleB}) {
    for (int i = 0; instruction.scaled && i < 4 * LaneCount(instruction); ++i) {
      const bool nan = specials && random.Between(0, 99) == 0;
      const int first = operand == kScaleA ? scale : std::min(254 - scale, 235);
      operands.SetElement(operand, i / 4, i % 4, nan ? 255 : first + random.Between(0, 4));
    }
  }
}

testing::AssertionResult EqualsTheModel(const MatrixInstruction& instruction,
                                        TestOperands& operands) {
  const TestOperands::Registers expected = operands.MultiplyPlainly();
  const TestOperands::Registers& actual = operands.Multiply();
  for (int r = 0; r < RegisterCount(instruction, {}, kAccumulator); ++r) {
    for (int lane = 0; lane < LaneCount(instruction); ++lane) {
      if (actual[r][lane] == expected[r][lane]) continue;
      return testing::AssertionFailure()
             << ArchName(instruction.arch) << " " << instruction.name << " v" << r << " lane "
             << lane << ": " << testing::PrintToString(actual[r][lane]) << " for "
             << expected[r][lane];
    }
  }
  return testing::AssertionSuccess();
}

TEST(MultiplyTest, EqualsTheModelInEveryBit) {
  // --gtest_shuffle --gtest_repeat=N tries other inputs.
  Random random(GTEST_FLAG_GET(shuffle) ? testing::UnitTest::GetInstance()->random_seed() : 1);
  for (const Arch arch : kArchs) {
    for (const MatrixInstruction& instruction : MatrixInstructions(arch)) {
      const bool intricate = arch == Arch::kGfx942 || instruction.type_a == MatrixType::kByFormat;
      for (int trial = 0; trial < (intricate ? 100 : 12); ++trial) {
        TestOperands operands(instruction, RandomOptions(instruction, random));
        if (trial % 6 == 0 || instruction.type_a == MatrixType::kInt8) {
          FillWithRandomBits(operands, random);
        } else {
          FillAdversarially(instruction, operands, random);
        }
        ASSERT_TRUE(EqualsTheModel(instruction, operands)) << "in trial " << trial;
      }
    }
  }
}

TEST(MultiplyTest, ReadsEveryCodeOfTheSmallFormats) {
  for (const Arch arch : kArchs) {
    for (const MatrixInstruction& instruction : MatrixInstructions(arch)) {
      const int formats = instruction.type_a == MatrixType::kByFormat ? kMatrixFormats : 1;
      for (int format = 0; format < formats; ++format) {
        const MatrixOptions options = {.format_a = format};
        const MatrixType type = TypeOfA(instruction, options);
        if (type > MatrixType::kE2m1) continue;
        TestOperands operands(instruction, options);
        operands.Set(kB, 5, 0, 1);
        for (int code = 0; code < 1 << BitsOf(type); ++code) {
          operands.SetBits(kA, 0, 5, code);
          operands.Multiply();
          const float expected = Decode(static_cast<SmallFloat>(type), code);
          ASSERT_TRUE(std::isnan(expected) ? operands.BitsOfD(0, 0) == kMatrixNan
                                           : operands.D(0, 0) == expected)
              << instruction.name << " code " << code;
        }
      }
    }
  }
}

TEST(MultiplyTest, DMayOverlapAnyOperand) {
  Random random(2);
  for (const Arch arch : kArchs) {
    for (const MatrixInstruction& instruction : MatrixInstructions(arch)) {
      TestOperands operands(instruction);
      FillAdversarially(instruction, operands, random);
      const TestOperands::Registers expected = operands.Multiply();
      for (const int d : {0, 16, 30, 32, 34, 48, 64}) {
        std::vector<Lanes> file;
        for (const MatrixOperand operand : {kA, kB, kAccumulator, kScaleA, kScaleB}) {
          file.insert(file.end(), operands[operand].begin(), operands[operand].end());
        }
        Multiply(instruction, {},
                 {file.data(), &file[16], &file[32], &file[d], &file[48], &file[64]});
        for (int r = 0; r < RegisterCount(instruction, {}, kAccumulator); ++r) {
          ASSERT_TRUE(std::equal(expected[r].begin(), expected[r].begin() + LaneCount(instruction),
                                 file[d + r].begin()))
              << instruction.name << " with D at " << d;
        }
      }
    }
  }
}

TEST(MultiplyTest, ExactSumsAreExactInEveryInstruction) {
  Random random(3);
  for (const Arch arch : kArchs) {
    for (const MatrixInstruction& instruction : MatrixInstructions(arch)) {
      MatrixOptions options = RandomOptions(instruction, random);
      options.signed_a = options.signed_b = true;
      TestOperands operands(instruction, options);
      const auto a = [](int i, int k) { return static_cast<float>((((i * 5) + (k * k)) % 9) - 4); };
      const auto b = [](int k, int j) { return static_cast<float>((((j * j) + (k * 3)) % 7) - 3); };
      // Just inside |C| + sum |a * b| < 2^24.
      const auto c = [](int i, int j) {
        return static_cast<float>(((1 << 24) - 1537 - i) * (j % 3 - 1));
      };
      Fill(instruction, operands, kA, a);
      Fill(instruction, operands, kB, b);
      Fill(instruction, operands, kAccumulator, c);
      operands.Multiply();
      for (int i = 0; i < instruction.m; ++i) {
        for (int j = 0; j < instruction.n; ++j) {
          double sum = c(i, j);
          for (int k = 0; k < instruction.k; ++k) sum += a(i, k) * b(k, j);
          ASSERT_EQ(operands.D(i, j), sum) << instruction.name << " at " << i << ", " << j;
        }
      }
    }
  }
}

TEST(MultiplyTest, ChipsDifferOnGeneralFloatsAndBeatAnFmaChain) {
  constexpr int kDepth = 256;
  constexpr int kOutputs = 16 * 16;
  Random random(4);
  std::array<std::array<float, kDepth>, 32> values = {};  // The rows of A, then the columns of B.
  for (auto& line : values) {
    std::ranges::generate(line, [&] { return HalfToFloat(FloatToHalf(random.Uniform())); });
  }
  const auto product = [&](Arch arch, const std::string& name) {
    const MatrixInstruction& instruction = Named(arch, name);
    TestOperands operands(instruction);
    for (int first = 0; first < kDepth; first += instruction.k) {
      Fill(instruction, operands, kA, [&](int i, int k) { return values[i][first + k]; });
      Fill(instruction, operands, kB, [&](int k, int j) { return values[16 + j][first + k]; });
      operands[kAccumulator] = operands.Multiply();
    }
    std::vector<double> d(kOutputs);
    for (int i = 0; i < kOutputs; ++i) d[i] = operands.D(i / 16, i % 16);
    return d;
  };
  const auto squared_error = [&](const std::vector<double>& d) {
    double total = 0;
    for (int i = 0; i < kOutputs; ++i) {
      double error = d[i];
      for (int k = 0; k < kDepth; ++k)
        error -= double{values[i / 16][k]} * values[16 + (i % 16)][k];
      total += error * error;
    }
    return total;
  };
  const std::array chips = {product(Arch::kGfx942, "v_mfma_f32_16x16x16_f16"),
                            product(Arch::kGfx950, "v_mfma_f32_16x16x32_f16"),
                            product(Arch::kGfx1250, "v_wmma_f32_16x16x32_f16")};
  const double chain_error = squared_error(product(Arch::kGfx942, "v_mfma_f32_16x16x4_f32"));
  for (int chip = 0; chip < 3; ++chip) {
    int different = 0;
    for (int i = 0; i < kOutputs; ++i)
      different += chips[chip][i] != chips[(chip + 1) % 3][i] ? 1 : 0;
    EXPECT_GT(different, kOutputs / 2) << "chip " << chip;
    EXPECT_LT(squared_error(chips[chip]), chain_error) << "chip " << chip;
  }
}

TEST(MultiplyTest, F32IsAnFmaChainFromC) {
  for (const Arch arch : kArchs) {
    const MatrixInstruction& instruction = MatrixInstructions(arch).front();
    ASSERT_EQ(instruction.type_a, MatrixType::kF32);
    TestOperands operands(instruction);
    // The first product survives only if it is fused with C, and the second only if it is later.
    operands.Set(kAccumulator, 0, 0, -1);
    operands.Set(kA, 0, 0, 1 + 0x1p-23F);
    operands.Set(kB, 0, 0, 1 - 0x1p-23F);
    operands.Set(kA, 0, 3, 0x1p-30F);
    operands.Set(kB, 3, 0, 0x1p-30F);
    operands.Multiply();
    EXPECT_EQ(operands.D(0, 0), -0x1p-46 + 0x1p-60);
  }
}

TEST(MultiplyTest, IntegersHaveSignsAndWrapOrClamp) {
  const auto run = [](const MatrixOptions& options, uint32_t c) {
    TestOperands operands(Named(Arch::kGfx1250, "v_wmma_i32_16x16x64_iu8"), options);
    operands.SetBits(kA, 1, 9, 0xFF);
    operands.SetBits(kB, 9, 2, 0x80);
    operands.SetBits(kAccumulator, 1, 2, c);
    operands.Multiply();
    return operands.D(1, 2);
  };
  EXPECT_EQ(run({}, 0), 255 * 128);
  EXPECT_EQ(run({.signed_a = true}, 0), -128);
  EXPECT_EQ(run({.signed_b = true}, 0), 255 * -128);
  EXPECT_EQ(run({.signed_a = true, .signed_b = true}, 0x7FFFFFFF), -0x1p31 + 127);
  EXPECT_EQ(run({.clamp = true}, 0x7FFFFFF0), 0x1p31 - 1);
  EXPECT_EQ(run({.signed_a = true, .clamp = true}, 0x80000001), -0x1p31);
}

TEST(MultiplyTest, ScalesReachBothEndsOfTheirRange) {
  const auto run = [](uint32_t scale_a, uint32_t scale_b) {
    TestOperands operands(Named(Arch::kGfx950, "v_mfma_scale_f32_16x16x128_f8f6f4"));
    operands.Set(kA, 3, 70, 448);
    operands.Set(kB, 70, 4, 0x1p-9F);
    operands.SetBits(kScaleA, 3, 2, scale_a);
    operands.SetBits(kScaleB, 2, 4, scale_b);
    operands.Multiply();
    return operands.D(3, 4);
  };
  EXPECT_EQ(run(130, 126), 3.5);
  EXPECT_EQ(run(254, 0), 0.875);
  EXPECT_EQ(run(127, 0), 0.875 * 0x1p-127);
  EXPECT_EQ(run(254, 254), kInfinity);
  EXPECT_TRUE(std::isnan(run(255, 127)));
}

// Worked from the published steps; the captures have no such case.
TEST(Gfx942Test, EdgesOfTheModel) {
  const auto run = [](const std::vector<float>& a, const std::vector<float>& b, float c) {
    TestOperands operands(Named(Arch::kGfx942, "v_mfma_f32_32x32x8_bf16"));
    for (int k = 0; k < static_cast<int>(a.size()); ++k) {
      operands.Set(kA, 0, k, a[k]);
      operands.Set(kB, k, 0, b[k]);
    }
    operands.Set(kAccumulator, 0, 0, c);
    operands.Multiply();
    return std::bit_cast<float>(operands.BitsOfD(0, 0));
  };
  // A small product is cut, but a small C is floored.
  EXPECT_EQ(run({1, -0x1p-30F}, {1, 1}, 0), 1);
  EXPECT_EQ(run({1}, {1}, -0x1p-90F), 1 - 0x1p-24F);
  // A zero does not set the alignment, and a subnormal sets it at 2^-126.
  EXPECT_EQ(run({0, 1}, {0x1p120F, 0x1p-60F}, 0), 0x1p-60F);
  EXPECT_EQ(run({0x1p-133F, 1}, {0x1p126F, 0x1p-25F}, 0), 0x1p-7F);
  EXPECT_EQ(run({0x1p-70F}, {0x1p-70F}, 0x1p-149F), 0x1p-140F + 0x1p-149F);
  EXPECT_FALSE(std::signbit(run({-0.0F}, {1}, -0.0F)));
  EXPECT_EQ(run({0x1p64F}, {0x1p64F}, -0x1p127F), kInfinity);
  EXPECT_EQ(std::bit_cast<uint32_t>(run({0x1p64F, -0x1p64F}, {0x1p64F, 0x1p64F}, 0)), kMatrixNan);
}

}  // namespace
}  // namespace lockstep::sim
