#include "tools/sim/matrix/formats.h"

#include <gtest/gtest.h>

#include <cmath>
#include <cstdint>
#include <limits>
#include <vector>

namespace lockstep::sim {
namespace {

using enum SmallFloat;

constexpr float kInfinity = std::numeric_limits<float>::infinity();

// Codes 0 to `largest` must rise, come back from their values, and meet at even ties.
template <typename Decoder, typename Encoder>
void ExpectNearestEven(int largest, Decoder decode, Encoder encode) {
  for (int code = 0; code < largest; ++code) {
    const float low = decode(code);
    const float tie = low + ((decode(code + 1) - low) / 2);
    ASSERT_TRUE(low < tie && encode(low) == code && encode(tie) == code + (code % 2) &&
                encode(std::nextafter(tie, 0.0F)) == code &&
                encode(std::nextafter(tie, kInfinity)) == code + 1)
        << "code " << code;
  }
}

TEST(FormatsTest, SmallFloatsHaveTheirRangeAndRoundToNearestEven) {
  struct Range {
    SmallFloat format;
    int largest_code;
    float smallest, largest;
  };
  const std::vector<Range> ranges = {{kE4m3, 0x7E, 0x1p-9, 448},
                                     {kE5m2, 0x7B, 0x1p-16, 57344},
                                     {kE4m3Fnuz, 0x7F, 0x1p-10, 240},
                                     {kE5m2Fnuz, 0x7F, 0x1p-17, 57344},
                                     {kE2m3, 0x1F, 0.125, 7.5},
                                     {kE3m2, 0x1F, 0.0625, 28},
                                     {kE2m1, 0x07, 0.5, 6}};
  for (const auto& [format, largest_code, smallest, largest] : ranges) {
    SCOPED_TRACE(static_cast<int>(format));
    EXPECT_EQ(Decode(format, 1), smallest);
    EXPECT_EQ(Decode(format, largest_code), largest);
    EXPECT_EQ(Decode(format, Encode(format, -kInfinity, /*saturate=*/true)), -largest);
    ExpectNearestEven(
        largest_code, [&](int code) { return Decode(format, code); },
        [&](float value) { return Encode(format, value, /*saturate=*/false); });
  }
}

TEST(FormatsTest, SpecialValuesOfTheEightBitFormats) {
  EXPECT_EQ(Encode(kE4m3, 464, false), 0x7E);
  EXPECT_EQ(Encode(kE4m3, 465, false), 0x7F);
  EXPECT_EQ(Encode(kE5m2, -61440, false), 0xFC);
  EXPECT_EQ(Encode(kE4m3Fnuz, 248, false), 0x80);
  EXPECT_EQ(Encode(kE4m3, -1e-7F, false), 0x80);
  EXPECT_EQ(Encode(kE4m3Fnuz, -1e-7F, false), 0);
  EXPECT_EQ(Decode(kE5m2, 0x7C), kInfinity);
  EXPECT_TRUE(std::isnan(Decode(kE4m3, 0xFF)));
  EXPECT_TRUE(std::isnan(Decode(kE5m2Fnuz, 0x80)));
}

TEST(FormatsTest, SixteenBitFloatsRoundToNearestEven) {
  ExpectNearestEven(0x7BFF, HalfToFloat, FloatToHalf);
  ExpectNearestEven(0x7F7F, Bf16ToFloat, FloatToBf16);
  EXPECT_EQ(HalfToFloat(1), 0x1p-24);
  EXPECT_EQ(HalfToFloat(0xFBFF), -65504);
  EXPECT_EQ(FloatToHalf(65520), 0x7C00);
  EXPECT_EQ(FloatToHalf(HalfToFloat(0x7C01)), 0x7E01);
  EXPECT_EQ(FloatToBf16(Bf16ToFloat(0x7F81)), 0x7FC1);
}

}  // namespace
}  // namespace lockstep::sim
