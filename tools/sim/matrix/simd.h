// Eight-lane vectors, and the few operations that GCC's vector extensions lack. Each has an AVX2
// form and a portable one with the same result.
#pragma once

#include <bit>
#include <cmath>
#include <cstdint>
#include <cstring>
#include <limits>

#if defined(__AVX2__) && defined(__FMA__) && defined(__F16C__)
#define LOCKSTEP_SIM_AVX2 1
#include <immintrin.h>
#else
#include "tools/sim/matrix/formats.h"
#endif

namespace lockstep::sim::simd {

inline constexpr int kWidth = 8;

using Floats = float __attribute__((vector_size(32)));
using Ints = int32_t __attribute__((vector_size(32)));
using Words = uint32_t __attribute__((vector_size(32)));  // Arithmetic on these wraps.
using Shorts = int16_t __attribute__((vector_size(32)));

template <typename To, typename From>
To As(From vector) {
  return std::bit_cast<To>(vector);
}

template <typename Vector>
Vector Load(const void* from) {
  Vector vector;
  std::memcpy(&vector, from, sizeof vector);
  return vector;
}

template <typename Vector>
void Store(void* to, Vector vector) {
  std::memcpy(to, &vector, sizeof vector);
}

inline Floats Splat(float x) { return Floats{x, x, x, x, x, x, x, x}; }
inline Ints Splat(int32_t x) { return Ints{} + x; }
inline Words Splat(uint32_t x) { return Words{} + x; }

template <typename Vector>
Vector Min(Vector a, Vector b) {
  return a < b ? a : b;
}

template <typename Vector>
Vector Max(Vector a, Vector b) {
  return a > b ? a : b;
}

inline Floats ToFloats(Ints x) { return __builtin_convertvector(x, Floats); }

// The sign-extended halves of each word.
inline Ints LowHalves(Words x) { return As<Ints>(x << 16) >> 16; }
inline Ints HighHalves(Words x) { return As<Ints>(x) >> 16; }

struct FloatPair {
  Floats low, high;
};

#ifdef LOCKSTEP_SIM_AVX2
// NOLINTBEGIN(portability-simd-intrinsics): the portable forms follow.

inline Floats Fma(Floats a, Floats b, Floats c) { return _mm256_fmadd_ps(a, b, c); }

// Toward zero. What does not fit gives the lowest int32.
inline Words Truncate(Floats x) { return As<Words>(_mm256_cvttps_epi32(x)); }

// floor(x / 2^count) of a signed x, for any count >= 0.
inline Words FloorShift(Words x, Ints count) {
  return As<Words>(_mm256_srav_epi32(As<__m256i>(x), As<__m256i>(count)));
}

// The dot products of pairs of int16.
inline Words PairDot(Words a, Words b) {
  return As<Words>(_mm256_madd_epi16(As<__m256i>(a), As<__m256i>(b)));
}

inline bool Any(Ints mask) { return _mm256_movemask_epi8(As<__m256i>(mask)) != 0; }

inline FloatPair WidenHalves(Words pairs) {
  const Words order = {0x05040100, 0x0D0C0908, 0x07060302, 0x0F0E0B0A,
                       0x05040100, 0x0D0C0908, 0x07060302, 0x0F0E0B0A};
  const __m256i sorted =
      _mm256_permute4x64_epi64(_mm256_shuffle_epi8(As<__m256i>(pairs), As<__m256i>(order)), 0xD8);
  return {_mm256_cvtph_ps(_mm256_castsi256_si128(sorted)),
          _mm256_cvtph_ps(_mm256_extracti128_si256(sorted, 1))};
}

// NOLINTEND(portability-simd-intrinsics)
#else

inline Floats Fma(Floats a, Floats b, Floats c) {
  for (int i = 0; i < kWidth; ++i) c[i] = std::fma(a[i], b[i], c[i]);
  return c;
}

inline Words Truncate(Floats x) {
  const Floats lowest = Splat(static_cast<float>(std::numeric_limits<int32_t>::min()));
  return As<Words>(__builtin_convertvector(((x > lowest) & (x < -lowest)) ? x : lowest, Ints));
}

inline Words FloorShift(Words x, Ints count) {
  return As<Words>(As<Ints>(x) >> Min(count, Splat(31)));
}

inline Words PairDot(Words a, Words b) {
  return As<Words>(LowHalves(a) * LowHalves(b)) + As<Words>(HighHalves(a) * HighHalves(b));
}

inline bool Any(Ints mask) {
  int32_t any = 0;
  for (int i = 0; i < kWidth; ++i) any |= mask[i];
  return any != 0;
}

inline FloatPair WidenHalves(Words pairs) {
  FloatPair result = {};
  for (int i = 0; i < kWidth; ++i) {
    result.low[i] = HalfToFloat(pairs[i] & 0xFFFF);
    result.high[i] = HalfToFloat(pairs[i] >> 16);
  }
  return result;
}

#endif

}  // namespace lockstep::sim::simd
