// gfx1250's matrix instructions, as common/ops/gdn/kernel/state.h wants them described.
#pragma once

#include <cstdint>

#include "common/data_type.h"
#include "common/device/builtins.h"
#include "common/device/layout.h"
#include "common/device/number_formats.h"
#include "common/ops/gdn/config.h"
#include "common/ops/gdn/kernel/memory.h"
#include "common/ops/gdn/kernel/state.h"
#include "gfx1250/kernels/gdn_config.h"
#include "gfx1250/kernels/isa.h"

namespace lockstep::gfx1250 {

struct GdnMma : Wmma<DataType::kBf16> {
  using Operand = Words<kOperandBytes>;
  // The halves of a tile are half the banks apart. One padding then frees both k's rows and its
  // columns of conflicts.
  static constexpr gdn::KeyOrder kKeyOrder = {.per_fragment = 16, .per_group = 64, .per_run = 8};

  // Each pair of registers is the operand for four of the tiles' rows.
  static LOCKSTEP_DEVICE Accumulator MultiplyF32(Accumulator x, Accumulator y, Accumulator c) {
    Unroll<4>([&](int i) {
      using In = Vector<float, 2>;
      c = __builtin_amdgcn_wmma_f32_16x16x4_f32(false, BitCast<In>(Part<8>(x, i)), false,
                                                BitCast<In>(Part<8>(y, i)), 0, c, false, false);
    });
    return c;
  }
  static LOCKSTEP_DEVICE uint32_t Narrow(float low, float high) {
    return NarrowPair<DataType::kBf16>(low, high);
  }
  static LOCKSTEP_DEVICE float Exp2(float x) { return Spaced(__builtin_amdgcn_exp2f(x), x); }
  static LOCKSTEP_DEVICE float InverseRoot(float x) { return Spaced(__builtin_amdgcn_rsqf(x), x); }

 private:
  // The instruction after a transcendental must not overwrite its source. clang 23 forgets that if
  // it is a dual one, so the source is kept alive across an instruction of our own.
  static LOCKSTEP_DEVICE float Spaced(float result, float source) {
    asm("v_nop" : "+v"(result) : "v"(source));
    return result;
  }
};

template <typename Wave>
LOCKSTEP_DEVICE auto ReadKeyColumns(const Wave& wave, const gdn::LdsRows<kGdnWideTile>& k) {
  constexpr gdn::KeyOrder kOrder = GdnMma::kKeyOrder;
  const auto& place = wave.place();
  const Coord first = {
      place.FirstRow() + place.index % 8,
      2 * (kOrder.per_fragment * place.wave + kOrder.per_group * (place.index / 8))};
  typename Wave::KeyColumns columns;
  Unroll<gdn::kChunk / gdn::kTile>([&](int tokens) {
    Unroll<2>([&](int half) {
      const LdsAddress address = k.Address(first, {gdn::kTile * tokens, 2 * kOrder.per_run * half});
      SetPart(columns.fragments[half][tokens / 2], tokens % 2, ReadLdsTransposed<2>(address));
    });
  });
  return columns;
}

}  // namespace lockstep::gfx1250
