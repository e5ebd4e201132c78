#include "tools/sim/matrix/formats.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <limits>

namespace lockstep::sim {
namespace {

constexpr float kNan = std::numeric_limits<float>::quiet_NaN();
constexpr float kInfinity = std::numeric_limits<float>::infinity();

enum class Specials : uint8_t {
  kNone,
  kIeee,             // The top exponent holds infinity and the NaNs.
  kAllOnesNan,       // No infinity.
  kNegativeZeroNan,  // No infinity and no -0.
};

struct Encoding {
  int fraction_bits;
  int bias;
  uint32_t sign;
  uint32_t largest;  // The code of the largest finite value.
  Specials specials;
};

constexpr Encoding kHalf = {10, 15, 0x8000, 0x7BFF, Specials::kIeee};

// In the order of SmallFloat.
constexpr std::array<Encoding, 7> kSmall = {{
    {3, 7, 0x80, 0x7E, Specials::kAllOnesNan},
    {2, 15, 0x80, 0x7B, Specials::kIeee},
    {3, 8, 0x80, 0x7F, Specials::kNegativeZeroNan},
    {2, 16, 0x80, 0x7F, Specials::kNegativeZeroNan},
    {3, 1, 0x20, 0x1F, Specials::kNone},
    {2, 3, 0x20, 0x1F, Specials::kNone},
    {1, 1, 0x08, 0x07, Specials::kNone},
}};

float PowerOfTwo(int exponent) { return std::bit_cast<float>((exponent + 127) << 23); }

float FiniteMagnitude(const Encoding& encoding, uint32_t code) {
  const int field = static_cast<int>(code >> encoding.fraction_bits);
  const uint32_t one = 1U << encoding.fraction_bits;
  const uint32_t significand = (code & (one - 1)) | (field == 0 ? 0 : one);
  return static_cast<float>(significand) *
         PowerOfTwo(std::max(field, 1) - encoding.bias - encoding.fraction_bits);
}

// The nearest code, as if the exponent field had no upper end. `value` is not NaN.
uint32_t RoundMagnitude(const Encoding& encoding, float value) {
  const float magnitude = std::min(std::abs(value), 0x1p64F);
  const int lowest = 1 - encoding.bias;
  const int exponent = std::max((std::bit_cast<int32_t>(magnitude) >> 23) - 127, lowest);
  const float steps = std::nearbyint(magnitude * PowerOfTwo(encoding.fraction_bits - exponent));
  // The leading one, or a carry out of the fraction, adds itself to the exponent field.
  return ((exponent - lowest) << encoding.fraction_bits) + static_cast<uint32_t>(steps);
}

}  // namespace

float HalfToFloat(uint16_t bits) {
  const uint32_t code = bits & (kHalf.sign - 1);
  const uint32_t magnitude = code > kHalf.largest
                                 ? 0x7F800000 | (code << 13)
                                 : std::bit_cast<uint32_t>(FiniteMagnitude(kHalf, code));
  return std::bit_cast<float>(((bits & kHalf.sign) << 16) | magnitude);
}

uint16_t FloatToHalf(float value) {
  const uint32_t sign = std::signbit(value) ? kHalf.sign : 0;
  if (std::isnan(value)) return sign | 0x7E00 | ((std::bit_cast<uint32_t>(value) >> 13) & 0x1FF);
  return sign | std::min(RoundMagnitude(kHalf, value), kHalf.largest + 1);
}

float Decode(SmallFloat format, uint8_t bits) {
  const Encoding& encoding = kSmall.at(static_cast<size_t>(format));
  if (encoding.specials == Specials::kNegativeZeroNan && bits == encoding.sign) return -kNan;
  const uint32_t code = bits & (encoding.sign - 1);
  float magnitude = kNan;
  if (code <= encoding.largest) {
    magnitude = FiniteMagnitude(encoding, code);
  } else if (encoding.specials == Specials::kIeee && code == encoding.largest + 1) {
    magnitude = kInfinity;
  }
  return (bits & encoding.sign) != 0 ? -magnitude : magnitude;
}

uint8_t Encode(SmallFloat format, float value, bool saturate) {
  const Encoding& encoding = kSmall.at(static_cast<size_t>(format));
  const bool unsigned_zero = encoding.specials == Specials::kNegativeZeroNan;
  const uint32_t sign = std::signbit(value) ? encoding.sign : 0;
  // All ones is the largest value of a format without NaNs.
  if (std::isnan(value)) return unsigned_zero ? encoding.sign : sign | (encoding.sign - 1);
  const uint32_t code = RoundMagnitude(encoding, value);
  if (code == 0 && unsigned_zero) return 0;
  if (code <= encoding.largest) return sign | code;
  if (saturate || encoding.specials == Specials::kNone) return sign | encoding.largest;
  return sign | (encoding.largest + 1);  // Infinity or NaN, in each 8-bit format.
}

float DecodeScale(uint8_t e8m0) {
  if (e8m0 == 0xFF) return kNan;
  return e8m0 == 0 ? 0x1p-127F : PowerOfTwo(e8m0 - 127);
}

}  // namespace lockstep::sim
