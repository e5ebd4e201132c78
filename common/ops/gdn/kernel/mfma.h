// The part of the gated delta net's instructions that the chips of the GFX9 encoding share.
#pragma once

#include "common/device/builtins.h"

namespace lockstep::gfx9 {

struct GdnFloatMath {
  // Each register is the operand for four of the tiles' rows.
  static LOCKSTEP_DEVICE Vector<float, 4> MultiplyF32(Vector<float, 4> x, Vector<float, 4> y,
                                                      Vector<float, 4> c) {
    Unroll<4>([&](int r) { c = __builtin_amdgcn_mfma_f32_16x16x4f32(x[r], y[r], c, 0, 0, 0); });
    return c;
  }

  static LOCKSTEP_DEVICE float Exp2(float x) { return __builtin_amdgcn_exp2f(x); }
  static LOCKSTEP_DEVICE float InverseRoot(float x) { return __builtin_amdgcn_rsqf(x); }
};

}  // namespace lockstep::gfx9
