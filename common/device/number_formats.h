// The narrow float formats, defined bit by bit. For host and device.
#pragma once

#include <cstdint>
#include <type_traits>

#include "common/data_type.h"

namespace lockstep {

// Narrowing rounds to nearest, ties to even. It keeps subnormals, overflows to infinity, and turns
// a NaN into a quiet NaN.
constexpr uint16_t Bf16FromFloat(float value) {
  const auto bits = __builtin_bit_cast(uint32_t, value);
  const uint32_t rounded = bits + 0x7FFF + (bits >> 16 & 1);
  return (__builtin_isnan(value) != 0 ? bits | 0x400000 : rounded) >> 16;
}

constexpr float FloatFromBf16(uint16_t bits) {
  return __builtin_bit_cast(float, uint32_t{bits} << 16);
}

constexpr uint16_t F16FromFloat(float value) {
  const auto bits = __builtin_bit_cast(uint32_t, value);
  const uint32_t sign = bits >> 16 & 0x8000;
  const uint32_t magnitude = bits & 0x7FFFFFFF;
  if (magnitude > 0x7F800000) return sign | 0x7E00 | (magnitude >> 13 & 0x3FF);
  if (magnitude >= 0x47800000) return sign | 0x7C00;
  if (magnitude < 0x38800000) {
    // Floats just above 0.5 are as far apart as f16 subnormals, so the addition rounds for us.
    return sign |
           (__builtin_bit_cast(uint32_t, __builtin_bit_cast(float, magnitude) + 0.5F) & 0x7FF);
  }
  return sign | (magnitude - 0x38000000 + 0xFFF + (magnitude >> 13 & 1)) >> 13;
}

constexpr float FloatFromF16(uint16_t bits) {
  const uint32_t sign = (bits & 0x8000U) << 16;
  const uint32_t shifted = (bits & 0x7FFFU) << 13;
  if (shifted >= 0x0F800000) return __builtin_bit_cast(float, sign | 0x7F800000 | shifted);
  return __builtin_bit_cast(float, sign | shifted) * 0x1p112F;
}

// Either e4m3 format. With the sign moved up a bit, a code reads as an f16 of a smaller value.
constexpr float FloatFromE4m3(DataType format, uint8_t code) {
  const bool fnuz = format == DataType::kF8E4M3Fnuz;
  const uint16_t bits = (code & 0x80) << 8 | (code & 0x7F) << 7;
  const float value = FloatFromF16(bits) * (fnuz ? 128.0F : 256.0F);
  return (fnuz ? code == 0x80 : (code & 0x7F) == 0x7F) ? __builtin_nanf("") : value;
}

constexpr float LargestE4m3(DataType format) { return format == DataType::kF8E4M3Fnuz ? 240 : 448; }

// Unlike the other narrowings it saturates, since neither format has an infinity.
constexpr uint8_t E4m3FromFloat(DataType format, float value) {
  const bool fnuz = format == DataType::kF8E4M3Fnuz;
  if (__builtin_isnan(value) != 0) return fnuz ? 0x80 : 0x7F;
  // In units that give both formats OCP's bias.
  const float size = __builtin_fminf(__builtin_fabsf(value), LargestE4m3(format)) * (fnuz ? 2 : 1);
  const auto bits = __builtin_bit_cast(uint32_t, size);
  // Floats just above 2^14 are as far apart as the subnormals, so the addition rounds for us.
  const uint32_t code = size < 0x1p-6F ? __builtin_bit_cast(uint32_t, size + 0x1p14F) & 0xF
                                       : (bits - 0x3C000000 + 0x7FFFF + (bits >> 20 & 1)) >> 20;
  return fnuz && code == 0 ? 0 : code | (__builtin_bit_cast(uint32_t, value) >> 24 & 0x80);
}

#ifdef __HIP__
// Narrows two floats as above, with the best instructions that the chip has. `low` takes the low
// half. A NaN's payload may differ between chips.
template <DataType kType>
__attribute__((device, always_inline)) inline uint32_t NarrowPair(float low, float high) {
  static_assert(kType == DataType::kF16 || kType == DataType::kBf16);
  using Floats = float __attribute__((ext_vector_type(2)));
  using Narrow = std::conditional_t<kType == DataType::kF16, _Float16, __bf16>;
  using Narrows = Narrow __attribute__((ext_vector_type(2)));
  return __builtin_bit_cast(uint32_t, __builtin_convertvector((Floats{low, high}), Narrows));
}
#endif

}  // namespace lockstep
