// Functions whose every bit follows from IEEE 754's addition, multiplication and FMA, so that any
// chip and the host agree. Only the payload of a NaN may differ. For host and device.
#pragma once

#include <cstdint>
#include <numbers>

#ifdef __HIP__
#define LOCKSTEP_PORTABLE __attribute__((host, device, always_inline)) inline
#else
#define LOCKSTEP_PORTABLE inline
#endif

namespace lockstep::reproducible {

// Adding this rounds a float below 2^22 to an integer, which is then in the sum's low bits.
inline constexpr float kRounder = 0x1.8p23F;

// By Horner's rule. The constant comes first.
template <typename... Higher>
LOCKSTEP_PORTABLE float Polynomial(float x, float constant, Higher... higher) {
  if constexpr (sizeof...(higher) == 0) {
    return constant;
  } else {
    return __builtin_fmaf(Polynomial(x, higher...), x, constant);
  }
}

// base^n / n!
constexpr double TaylorTerm(double base, int n) {
  double term = 1;
  for (int i = 1; i <= n; ++i) term *= base / i;
  return term;
}
template <int kPower>
inline constexpr float kExp2Term = TaylorTerm(std::numbers::ln2, kPower);
template <int kPower>
inline constexpr float kTurnTerm =
    (kPower % 4 < 2 ? 1 : -1) * TaylorTerm(2 * std::numbers::pi, kPower);

// Correctly rounded. In f64 nothing overflows, and a quotient of floats is either exact or further
// from a tie than f64's error.
LOCKSTEP_PORTABLE float Divide(float numerator, float denominator) {
  const double n = numerator;
  const double d = denominator;
  // Negating the exponent's and the fraction's bits gives the reciprocal within 5%.
  auto inverse = __builtin_bit_cast(double, 0x7FDE623800000000 - __builtin_bit_cast(uint64_t, d));
  for (int i = 0; i < 3; ++i)
    inverse = __builtin_fma(__builtin_fma(-d, inverse, 1), inverse, inverse);
  const double rough = n * inverse;
  const double quotient = __builtin_fma(__builtin_fma(-d, rough, n), inverse, rough);

  // A zero or an infinity on either side leaves a residual that is no help.
  const float size = __builtin_fabsf(denominator);
  if (size == 0) return numerator * __builtin_copysignf(__builtin_inff(), denominator);
  if (size == __builtin_inff()) return numerator * __builtin_copysignf(0, denominator);
  return static_cast<float>(numerator == 0 || __builtin_isinf(numerator) != 0 ? rough : quotient);
}

// For x up to 127.5. It is 0 below -126.5.
LOCKSTEP_PORTABLE float BoundedExp2(float x) {
  x = x < -127 ? -127 : x;
  const float rounded = x + kRounder;
  const float fraction = x - (rounded - kRounder);
  const auto power = __builtin_bit_cast(float, (__builtin_bit_cast(uint32_t, rounded) + 127) << 23);
  return power * Polynomial(fraction, 1, kExp2Term<1>, kExp2Term<2>, kExp2Term<3>, kExp2Term<4>,
                            kExp2Term<5>, kExp2Term<6>, kExp2Term<7>);
}

// Infinite from 127.5 on.
LOCKSTEP_PORTABLE float Exp2(float x) { return BoundedExp2(x > 128 ? 128 : x); }

LOCKSTEP_PORTABLE float Log2(float x) {
  if (x == 0) return -__builtin_inff();
  if (!(x > 0)) return __builtin_nanf("");
  if (x == __builtin_inff()) return x;
  // Splits off a power of two, which leaves from 1 / sqrt(2) to sqrt(2).
  constexpr int kLeastRest = 0x3F3504F3;
  const bool is_subnormal = x < 0x1p-126F;
  const auto bits = __builtin_bit_cast(int, is_subnormal ? x * 0x1p24F : x);
  const int power = (bits - kLeastRest) >> 23;
  const auto rest = __builtin_bit_cast(float, bits - power * (1 << 23));
  // ln(rest) = 2 atanh(s)
  constexpr float kUnit = 2 * std::numbers::log2e;
  const float s = Divide(rest - 1, rest + 1);
  return __builtin_fmaf(s, Polynomial(s * s, kUnit, kUnit / 3, kUnit / 5, kUnit / 7, kUnit / 9),
                        static_cast<float>(is_subnormal ? power - 24 : power));
}

struct SineAndCosine {
  float sine;
  float cosine;
};

// Of an angle of fewer than 2^20 whole turns.
LOCKSTEP_PORTABLE SineAndCosine OfTurns(float turns) {
  const float rounded = __builtin_fmaf(turns, 4, kRounder);
  const float rest = __builtin_fmaf(rounded - kRounder, -0.25F, turns);
  const float square = rest * rest;
  const float sine = rest * Polynomial(square, kTurnTerm<1>, kTurnTerm<3>, kTurnTerm<5>,
                                       kTurnTerm<7>, kTurnTerm<9>);
  const float cosine =
      Polynomial(square, 1, kTurnTerm<2>, kTurnTerm<4>, kTurnTerm<6>, kTurnTerm<8>, kTurnTerm<10>);
  const auto quarters = __builtin_bit_cast(uint32_t, rounded);
  const SineAndCosine turned =
      (quarters & 1) != 0 ? SineAndCosine{cosine, -sine} : SineAndCosine{sine, cosine};
  return (quarters & 2) != 0 ? SineAndCosine{-turned.sine, -turned.cosine} : turned;
}

}  // namespace lockstep::reproducible
