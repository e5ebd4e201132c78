// gfx950's matrix instructions, as common/ops/gdn/kernel/operands.h wants them described.
#pragma once

#include <cstdint>

#include "common/data_type.h"
#include "common/device/builtins.h"
#include "common/device/layout.h"
#include "common/device/number_formats.h"
#include "common/ops/gdn/config.h"
#include "common/ops/gdn/kernel/memory.h"
#include "common/ops/gdn/kernel/mfma.h"
#include "common/ops/gdn/kernel/operands.h"
#include "gfx950/kernels/isa.h"

namespace lockstep::gfx950 {

struct GdnMma : Mfma<DataType::kBf16, gdn::kTile>, gfx9::GdnFloatMath {
  using Operand = Words<kOperandBytes>;
  static constexpr int kParts = 1;

  // A transposing read gives 16 adjacent channels, which are one of the state's tiles.
  static constexpr gdn::KeyOrder KeyOrderOf(int /*channels*/) {
    return {.per_fragment = 32, .per_group = 4, .per_run = 16};
  }

  template <DataType kType>
  static LOCKSTEP_DEVICE Accumulator MultiplyPart(int /*part*/, Operand a, Operand b,
                                                  Accumulator c) {
    return Mfma<kType, gdn::kTile>::Multiply(a, b, c);
  }

  static LOCKSTEP_DEVICE uint32_t Narrow(float low, float high) {
    return NarrowPair<DataType::kBf16>(low, high);
  }
  static LOCKSTEP_DEVICE uint32_t NarrowOperand(float low, float high) { return Narrow(low, high); }
};

// A fragment of tokens for one tile of k's channels, which counts from channel `first`.
template <typename Rows>
LOCKSTEP_DEVICE GdnMma::Operand ReadKeyColumns(const Rows& k,
                                               const gdn::Place<GdnMma::kLayout>& place, int first,
                                               int key_tile, int fragment) {
  const Coord corner = {place.FirstRow() + place.index / 4, 2 * first + 8 * (place.index % 4)};
  GdnMma::Operand operand;
  Unroll<2>([&](int half) {
    const Coord by = {gdn::kTile * (2 * fragment + half), 2 * gdn::kTile * key_tile};
    SetPart(operand, half, ReadLdsTransposed<2>(k.Address(corner, by)));
  });
  return operand;
}

}  // namespace lockstep::gfx950
