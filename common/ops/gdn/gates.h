// g, beta and the norms of q and k, with the same bits on every chip and on the host.
#pragma once

#include <cstdint>
#include <numbers>

#include "common/device/reproducible/functions.h"

namespace lockstep::gdn {

// For a normal x. Halving and negating its bits comes within 4%, and each step squares the error.
LOCKSTEP_PORTABLE float InverseRoot(float x) {
  auto root = __builtin_bit_cast(float, 0x5F375A86 - (__builtin_bit_cast(uint32_t, x) >> 1));
  for (int i = 0; i < 3; ++i)
    root = __builtin_fmaf(__builtin_fmaf(-x * root, root, 1), 0.5F * root, root);
  return root;
}

// For x from 1 to 3, in the same way.
LOCKSTEP_PORTABLE float Inverse(float x) {
  auto inverse = __builtin_bit_cast(float, 0x7EF311C7 - __builtin_bit_cast(uint32_t, x));
  for (int i = 0; i < 3; ++i)
    inverse = __builtin_fmaf(__builtin_fmaf(-x, inverse, 1), inverse, inverse);
  return inverse;
}

// From 0 to 1, so that nothing overflows.
LOCKSTEP_PORTABLE float ExpOfMinusSize(float x) {
  return reproducible::BoundedExp2(__builtin_fabsf(x) * -std::numbers::log2e_v<float>);
}

LOCKSTEP_PORTABLE float Sigmoid(float x) {
  const float small = ExpOfMinusSize(x);
  return (x < 0 ? small : 1) * Inverse(1 + small);
}

// log(1 + exp(x)). The series of 2 atanh(s) keeps its precision where the sum would round to 1.
LOCKSTEP_PORTABLE float Softplus(float x) {
  const float small = ExpOfMinusSize(x);
  const float s = small * Inverse(2 + small);
  const float series = reproducible::Polynomial(s * s, 2, 2.0F / 3, 2.0F / 5, 2.0F / 7, 2.0F / 9,
                                                2.0F / 11, 2.0F / 13);
  return __builtin_fmaf(s, series, x > 0 ? x : 0);
}

// `a` has its bias already.
LOCKSTEP_PORTABLE float LogDecay(float a, float a_log, float softplus_beta, float inverse_beta,
                                 float threshold) {
  const float x = a * softplus_beta;
  const float step = x > threshold ? a : Softplus(x) * inverse_beta;
  return -reproducible::Exp2(a_log * std::numbers::log2e_v<float>) * step;
}

}  // namespace lockstep::gdn
