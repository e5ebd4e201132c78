#include "common/device/number_formats.h"

#include <gtest/gtest.h>

#include <bit>
#include <cmath>
#include <cstdint>
#include <limits>

namespace lockstep {
namespace {

struct Format {
  const char* name;
  int fraction_bits;
  uint16_t (*narrow)(float);
  float (*widen)(uint16_t);

  int Infinity() const { return 0x7FFF >> fraction_bits << fraction_bits; }
  // From the definition. The code of infinity gives the first value that is out of range.
  double Value(int code) const {
    const int bias = Infinity() >> fraction_bits >> 1;
    const int exponent = code >> fraction_bits;
    const int fraction = code & ((1 << fraction_bits) - 1);
    return exponent == 0
               ? std::ldexp(fraction, 1 - bias - fraction_bits)
               : std::ldexp(fraction + (1 << fraction_bits), exponent - bias - fraction_bits);
  }
};

class NumberFormat : public testing::TestWithParam<Format> {};

TEST_P(NumberFormat, EveryFiniteCodeRoundTrips) {
  const Format& format = GetParam();
  for (int code = 0; code < format.Infinity(); ++code) {
    ASSERT_EQ(format.widen(code), format.Value(code));
    ASSERT_EQ(format.widen(code | 0x8000), -format.Value(code));
    ASSERT_EQ(format.narrow(format.widen(code)), code);
    ASSERT_EQ(format.narrow(-format.widen(code)), code | 0x8000);
  }
}

TEST_P(NumberFormat, RoundsToNearestEvenAtEveryMidpoint) {
  const Format& format = GetParam();
  for (int code = 0; code < format.Infinity(); ++code) {
    const auto middle = static_cast<float>((format.Value(code) + format.Value(code + 1)) / 2);
    ASSERT_EQ(format.narrow(std::nextafter(middle, 0.0F)), code);
    ASSERT_EQ(format.narrow(middle), code + code % 2);
    ASSERT_EQ(format.narrow(std::nextafter(middle, HUGE_VALF)), code + 1);
  }
}

TEST_P(NumberFormat, KeepsInfinitiesAndNans) {
  const Format& format = GetParam();
  EXPECT_EQ(format.narrow(std::numeric_limits<float>::max()), format.Infinity());
  EXPECT_EQ(format.widen(format.narrow(-HUGE_VALF)), -HUGE_VALF);
  // Payloads that would be cut off, or carry into the sign.
  for (const uint32_t nan : {0x7F800001U, 0x7FFFFFFFU, 0xFFFFFFFFU}) {
    EXPECT_TRUE(std::isnan(format.widen(format.narrow(std::bit_cast<float>(nan)))));
  }
}

INSTANTIATE_TEST_SUITE_P(, NumberFormat,
                         testing::Values(Format{"f16", 10, F16FromFloat, FloatFromF16},
                                         Format{"bf16", 7, Bf16FromFloat, FloatFromBf16}),
                         [](const auto& info) { return info.param.name; });

}  // namespace
}  // namespace lockstep
