// The simulator's scalar number formats. They share no code with the library's, so that a mistake
// in one cannot hide the same mistake in the other.
#pragma once

#include <bit>
#include <cstdint>

namespace lockstep::sim {

// Narrowing rounds to nearest-even, keeps subnormals and makes NaNs quiet.
float HalfToFloat(uint16_t bits);
uint16_t FloatToHalf(float value);

inline float Bf16ToFloat(uint16_t bits) { return std::bit_cast<float>(uint32_t{bits} << 16); }

inline uint16_t FloatToBf16(float value) {
  const auto bits = std::bit_cast<uint32_t>(value);
  const bool is_nan = (bits & 0x7FFFFFFF) > 0x7F800000;
  return (is_nan ? bits | 0x400000 : bits + 0x7FFF + ((bits >> 16) & 1)) >> 16;
}

// gfx942 has the FNUZ pair; gfx950 and gfx1250 have the rest.
enum class SmallFloat : uint8_t { kE4m3, kE5m2, kE4m3Fnuz, kE5m2Fnuz, kE2m3, kE3m2, kE2m1 };

// Ignores the bits above the format's width.
float Decode(SmallFloat format, uint8_t bits);

// Rounds to nearest-even. An overflow or an infinity gives the largest finite value if `saturate`
// (MODE.FP16_OVFL) is set, else infinity in kE5m2 and NaN in the other 8-bit formats. The 6- and
// 4-bit formats have neither, so they always saturate, and do so for NaN too.
uint8_t Encode(SmallFloat format, float value, bool saturate);

// 2^(e8m0 - 127), or NaN for 255.
float DecodeScale(uint8_t e8m0);

}  // namespace lockstep::sim
