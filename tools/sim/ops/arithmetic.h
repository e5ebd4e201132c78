// Arithmetic that the scalar and the vector ALU share.
#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <limits>
#include <string_view>

#include "tools/sim/ops/values.h"

namespace lockstep::sim {

constexpr bool Bit(u64 mask, int index) { return ((mask >> index) & 1) != 0; }

constexpr u32 LowBits(u32 count) { return count >= 32 ? ~0U : (1U << count) - 1; }

constexpr i32 SignExtend(u32 value, u32 bits) {
  return bits == 0 ? 0 : static_cast<i32>(value << (32 - bits)) >> (32 - bits);
}

constexpr u32 ExtractBits(u32 value, u32 offset, u32 count) {
  return (value >> (offset & 31)) & LowBits(count);
}

constexpr i32 ExtractSignedBits(i32 value, u32 offset, u32 count) {
  return SignExtend(value >> (offset & 31), std::min(count, 32U));
}

constexpr u32 ReverseBits(u32 value) {
  u32 reversed = 0;
  for (int bit = 0; bit < 32; ++bit) reversed |= ((value >> bit) & 1) << (31 - bit);
  return reversed;
}

// Bit searches give -1 where they find nothing.
template <typename T>
constexpr i32 LeadingZeros(T value) {
  return value == 0 ? -1 : std::countl_zero(value);
}
template <typename T>
constexpr i32 TrailingZeros(T value) {
  return value == 0 ? -1 : std::countr_zero(value);
}
constexpr i32 LeadingSignBits(i32 value) { return LeadingZeros<u32>(value ^ (value >> 31)); }

constexpr u32 Pack(u32 low, u32 high) { return (low & 0xFFFF) | (high << 16); }

template <typename T>
constexpr T Saturate(i64 value) {
  return std::clamp<i64>(value, std::numeric_limits<T>::min(), std::numeric_limits<T>::max());
}

// Truncates and saturates; NaN gives 0.
template <typename T>
T ToInteger(double value) {
  if (std::isnan(value)) return 0;
  return std::clamp<double>(value, std::numeric_limits<T>::min(), std::numeric_limits<T>::max());
}

// These ignore a NaN operand, and put -0 below +0.
template <typename T>
T MaxNumber(T a, T b) {
  return std::isnan(a) || b > a || (b == a && std::signbit(a)) ? b : a;
}
template <typename T>
T MinNumber(T a, T b) {
  return std::isnan(a) || b < a || (b == a && std::signbit(b)) ? b : a;
}
// These pass a NaN on.
template <typename T>
T Maximum(T a, T b) {
  return std::isunordered(a, b) ? a + b : MaxNumber(a, b);
}
template <typename T>
T Minimum(T a, T b) {
  return std::isunordered(a, b) ? a + b : MinNumber(a, b);
}

inline u32 HalfTowardZero(float value) {
  const u16 nearest = FloatToHalf(value);
  return std::abs(HalfToFloat(nearest)) > std::abs(value) ? nearest - 1 : nearest;
}

// A comparison is the set of outcomes for which it holds: 1 less, 2 equal, 4 greater, 8 unordered.
// These are the names of the sets; integers also call 5 "ne" and 7 "t".
inline constexpr std::array<const char*, 16> kRelations = {"f",   "lt",  "eq",  "le",  "gt",  "lg",
                                                           "ge",  "o",   "u",   "nge", "nlg", "ngt",
                                                           "nle", "neq", "nlt", "tru"};

template <typename T>
constexpr bool Holds(int relation, T a, T b) {
  return (relation & (a < b ? 1 : a == b ? 2 : a > b ? 4 : 8)) != 0;
}

}  // namespace lockstep::sim
