// gfx950's matrix instructions, as common/ops/gdn/kernel/state.h wants them described.
#pragma once

#include <cstdint>

#include "common/data_type.h"
#include "common/device/builtins.h"
#include "common/device/layout.h"
#include "common/device/number_formats.h"
#include "common/ops/gdn/config.h"
#include "common/ops/gdn/kernel/memory.h"
#include "common/ops/gdn/kernel/mfma.h"
#include "common/ops/gdn/kernel/state.h"
#include "gfx950/kernels/gdn_config.h"
#include "gfx950/kernels/isa.h"

namespace lockstep::gfx950 {

struct GdnMma : Mfma<DataType::kBf16, gdn::kTile>, gfx9::GdnFloatMath {
  using Operand = Words<kOperandBytes>;
  // A transposing read gives 16 adjacent channels, which are one of the state's tiles.
  static constexpr gdn::KeyOrder kKeyOrder = {.per_fragment = 32, .per_group = 4, .per_run = 16};

  static LOCKSTEP_DEVICE uint32_t Narrow(float low, float high) {
    return NarrowPair<DataType::kBf16>(low, high);
  }
};

template <typename Wave>
LOCKSTEP_DEVICE auto ReadKeyColumns(const Wave& wave, const gdn::LdsRows<kGdnKeyTile>& k) {
  const auto& place = wave.place();
  const Coord first = {place.FirstRow() + place.index / 4,
                       2 * gdn::kDepth * place.wave + 8 * (place.index % 4)};
  typename Wave::KeyColumns columns;
  Unroll<2 * gdn::kChunk / gdn::kTile>([&](int i) {
    const int half = i % 2;
    const int tokens = i / 2;
    SetPart(columns.fragments[half][tokens / 2], tokens % 2,
            ReadLdsTransposed<2>(k.Address(first, {gdn::kTile * tokens, 2 * gdn::kTile * half})));
  });
  return columns;
}

}  // namespace lockstep::gfx950
