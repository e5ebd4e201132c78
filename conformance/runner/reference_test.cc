// The yardsticks themselves: number formats, test data, the GEMM reference and the tiers.
#include "conformance/gemm/reference.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <bit>
#include <cmath>
#include <cstdint>
#include <cstring>
#include <string>
#include <vector>

#include "common/device/number_formats.h"
#include "conformance/support/expectation.h"
#include "conformance/support/random.h"
#include "conformance/support/tensor.h"

namespace lockstep::conformance {
namespace {

using enum DataType;
using testing::ElementsAre;
using testing::HasSubstr;

HostTensor Tensor(DataType type, const Shape& shape, const std::vector<double>& values) {
  return {type, shape, values};
}

std::string Complaint(const Expectation& expected, const HostTensor& actual) {
  Accuracy accuracy;
  return std::string(Compare(expected, actual, accuracy).message());
}

TEST(Compare, KeepsTheWorstRelativeErrorBesideTheShareOfTheBound) {
  const std::vector<double> exact = {3, 4, -INFINITY};
  const Expectation expected = {"c", Tier::kBounded, {kF32, {3}, exact}, exact, {1, 1, 1}};
  Accuracy accuracy;
  for (const double value : {4.5, 4.25}) {
    const std::vector<double> actual = {3, value, -INFINITY};
    EXPECT_TRUE(Compare(expected, {kF32, {3}, actual}, accuracy).ok());
  }
  EXPECT_EQ(accuracy.error_over_bound, 0.5);
  EXPECT_DOUBLE_EQ(accuracy.relative_error.value(), 0.1);
}

TEST(HostTensor, DecodesEverySixteenBitValueAsTheCompilerDoes) {
  for (const DataType type : {kF16, kBf16}) {
    HostTensor tensor(type, {1});
    for (uint32_t bits = 0; bits <= 0xFFFF; ++bits) {
      std::memcpy(tensor.bytes().data(), &bits, 2);
      const double value =
          type == kF16 ? static_cast<float>(std::bit_cast<_Float16>(static_cast<uint16_t>(bits)))
                       : std::bit_cast<float>(bits << 16);
      ASSERT_THAT(tensor.Get(0), testing::NanSensitiveDoubleEq(value)) << bits;
      tensor.Set(0, value);
      ASSERT_TRUE(tensor.Bits(0) == bits || std::isnan(value)) << bits;
    }
  }
}

TEST(HostTensor, DecodesAndEncodesEveryE4m3Code) {
  for (const DataType type : {kF8E4M3, kF8E4M3Fnuz}) {
    const bool fnuz = type == kF8E4M3Fnuz;
    HostTensor tensor(type, {1});
    for (int code = 0; code < 256; ++code) {
      const int exponent = code >> 3 & 15;
      const int units = (code & 7) + (exponent == 0 ? 0 : 8);
      const double magnitude = std::ldexp(units, (exponent == 0 ? 1 : exponent) - (fnuz ? 11 : 10));
      const bool is_nan = fnuz ? code == 0x80 : (code & 0x7F) == 0x7F;
      const double value = is_nan ? NAN : code < 0x80 ? magnitude : -magnitude;
      tensor.bytes()[0] = code;
      ASSERT_THAT(tensor.Get(0), testing::NanSensitiveDoubleEq(value)) << code;
      ASSERT_THAT(FloatFromE4m3(type, code), testing::NanSensitiveFloatEq(value)) << code;
      tensor.Set(0, value);
      ASSERT_TRUE(is_nan ? std::isnan(tensor.Get(0)) : tensor.bytes()[0] == code) << code;
    }
  }
  EXPECT_EQ(Tensor(kF8E4M3Fnuz, {1}, {-1e-7}).Bits(0), 0);  // 0x80 would be NaN.
  EXPECT_EQ(RoundTo(kF8E4M3, 464), 448);
  EXPECT_TRUE(std::isnan(RoundTo(kF8E4M3, 465)));
  EXPECT_TRUE(std::isnan(RoundTo(kF8E4M3Fnuz, 248)));
}

TEST(HostTensor, RoundsOnceToNearestEven) {
  EXPECT_EQ(RoundTo(kBf16, 1 + 3.0 / 256), 1.015625);
  EXPECT_EQ(RoundTo(kBf16, 1 + 1.0 / 256), 1);
  EXPECT_EQ(RoundTo(kBf16, 1 + 1.0 / 256 + 0x1p-40), 1 + 1.0 / 128);
  EXPECT_EQ(RoundTo(kF16, 65519.9), 65504);
  EXPECT_EQ(RoundTo(kF16, -65520), -INFINITY);
  EXPECT_EQ(RoundTo(kF16, 0x1p-25), 0);
  EXPECT_EQ(RoundTo(kF16, 0x3p-25), 0x1p-23);
  EXPECT_EQ(RoundTo(kI32, 0x1p31 + 5), -0x1p31 + 5);
  Random random(1);
  for (int i = 0; i < 10000; ++i) {
    const double value = std::ldexp(random.Normal(), static_cast<int>(random.Integer(-160, 124)));
    ASSERT_EQ(RoundTo(kF32, value), static_cast<float>(value));
  }
}

TEST(Random, DependsOnSeedAndStreamAlone) {
  const auto draw = [](uint64_t seed, const char* stream) {
    return Random(seed, stream).Normals(kF32, {8});
  };
  EXPECT_EQ(draw(1, "a"), draw(1, "a"));
  EXPECT_NE(draw(1, "a"), draw(1, "b"));
  EXPECT_NE(draw(1, "a"), draw(1 + (uint64_t{1} << 32), "a"));
}

TEST(Random, NormalsHaveTheStatedMoments) {
  double sum = 0;
  double squares = 0;
  for (const double value : Random(1).Normals(kF32, {40000}, 3).Values()) {
    sum += value;
    squares += value * value;
  }
  EXPECT_NEAR(sum / 40000, 0, 0.06);
  EXPECT_NEAR(std::sqrt(squares / 40000), 3, 0.05);
}

TEST(GemmReference, Multiplies) {
  EXPECT_THAT(SumProducts({Tensor(kI8, {2, 3}, {1, 2, 3, 4, 5, 6}),
                           Tensor(kI8, {3, 2}, {7, 8, 9, 10, 11, -12}).Transposed()},
                          {0, 2}, {0, 2}, {0, 3})
                  .values,
              ElementsAre(58, -8, 139, 10));
}

TEST(GemmReference, AdmitsOnlyExactSumsToTheExactTier) {
  const auto admits = [](double first, double second) {
    return ExpectGemm({Tensor(kBf16, {1, 2}, {first, second}), Tensor(kBf16, {1, 2}, {1, 1})}, kF32,
                      Tier::kExact)
        .ok();
  };
  EXPECT_TRUE(admits(0x1p23, -1));
  EXPECT_FALSE(admits(0x1p24, -1));
  EXPECT_FALSE(admits(0x1p-130, 0));
  EXPECT_FALSE(admits(INFINITY, 1));
}

TEST(Tiers, BitTiersNameTheFirstDifference) {
  Expectation expected = {
      .name = "c", .tier = Tier::kExact, .model = Tensor(kF16, {2, 2}, {NAN, 1, 0, 2})};
  HostTensor actual = expected.model;
  actual.bytes()[0] = 1;  // Another NaN.
  EXPECT_EQ(Complaint(expected, actual), "");
  actual.Set(2, -0.0);
  actual.Set(3, 3);
  EXPECT_EQ(Complaint(expected, actual),
            "c[1, 0] is -0 (0x8000), expected 0 (0x0000); 2 of 4 elements are wrong");
  expected.tier = Tier::kIdentical;
  EXPECT_THAT(Complaint(expected, actual), HasSubstr("c[0, 0] is nan (0x7e01)"));
}

class BoundedTier : public testing::Test {
 protected:
  Expectation Expect(DataType output) const {
    return ExpectGemm({a_, b_.Transposed()}, output, Tier::kBounded).value();
  }

  const HostTensor a_ = Random(1).Normals(kBf16, {40, 256});
  const HostTensor b_ = Random(2).Normals(kBf16, {256, 40});
};

TEST_F(BoundedTier, AcceptsTheModelAndTheRoundedTruth) {
  for (const DataType output : {kF16, kBf16, kF32}) {
    const Expectation expected = Expect(output);
    EXPECT_EQ(Complaint(expected, expected.model), "");
    EXPECT_EQ(Complaint(expected, HostTensor(output, {40, 40}, expected.exact)), "");
  }
}

TEST_F(BoundedTier, CatchesOneBadElement) {
  const Expectation expected = Expect(kF32);
  for (const double error : {0.01, std::nan(""), HUGE_VAL}) {
    HostTensor actual = expected.model;
    actual.Set(85, actual.Get(85) + error);
    EXPECT_THAT(Complaint(expected, actual), testing::StartsWith("c[2, 5] is"));
  }
}

TEST_F(BoundedTier, CatchesATruncatingConversion) {
  const HostTensor wide = Expect(kF32).model;
  HostTensor truncated(kBf16, wide.shape());
  for (int64_t i = 0; i < wide.size(); ++i)
    truncated.Set(i, std::bit_cast<float>(wide.Bits(i) & 0xFFFF0000));
  EXPECT_THAT(Complaint(Expect(kBf16), truncated), HasSubstr("elements are wrong"));
}

TEST_F(BoundedTier, CatchesNoiseThatStaysWithinTheBound) {
  const Expectation expected = Expect(kF32);
  HostTensor actual = expected.model;
  for (int64_t i = 0; i < actual.size(); ++i)
    actual.Set(i, expected.exact[i] + expected.bound[i] / 100);
  EXPECT_THAT(Complaint(expected, actual), HasSubstr("RMS error"));
}

}  // namespace
}  // namespace lockstep::conformance
