// gfx1250's matrix instructions, as common/ops/gdn/kernel/operands.h wants them described.
#pragma once

#include <cstdint>

#include "common/data_type.h"
#include "common/device/builtins.h"
#include "common/device/layout.h"
#include "common/device/number_formats.h"
#include "common/ops/gdn/config.h"
#include "common/ops/gdn/kernel/memory.h"
#include "common/ops/gdn/kernel/operands.h"
#include "gfx1250/kernels/isa.h"

namespace lockstep::gfx1250 {

struct GdnMma : Wmma<DataType::kBf16> {
  using Operand = Words<kOperandBytes>;
  static constexpr int kParts = 1;

  // The halves of a tile are half a row apart. One padding then frees both k's rows and its columns
  // of conflicts.
  static constexpr gdn::KeyOrder KeyOrderOf(int channels) {
    return {.per_fragment = 16, .per_group = channels / 2, .per_run = 8};
  }

  template <DataType kType>
  static LOCKSTEP_DEVICE Accumulator MultiplyPart(int /*part*/, Operand a, Operand b,
                                                  Accumulator c) {
    return Wmma<kType>::Multiply(a, b, c);
  }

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
  static LOCKSTEP_DEVICE uint32_t NarrowOperand(float low, float high) { return Narrow(low, high); }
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

// A fragment of tokens for one tile of a panel of k, which counts from channel `first`.
template <int kPanel, typename Rows>
LOCKSTEP_DEVICE GdnMma::Operand ReadKeyColumns(const Rows& k,
                                               const gdn::Place<GdnMma::kLayout>& place, int first,
                                               int key_tile, int fragment) {
  constexpr gdn::KeyOrder kOrder = GdnMma::KeyOrderOf(kPanel);
  const Coord corner = {place.FirstRow() + place.index % 8,
                        2 * (first + kOrder.per_group * (place.index / 8))};
  GdnMma::Operand operand;
  Unroll<2>([&](int half) {
    const Coord by = {gdn::kTile * (2 * fragment + half), 2 * kOrder.per_run * key_tile};
    SetPart(operand, half, ReadLdsTransposed<2>(k.Address(corner, by)));
  });
  return operand;
}

}  // namespace lockstep::gfx1250
