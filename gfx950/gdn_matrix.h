// gfx950's matrix instructions, as common/kernel/gdn_state.h wants them described.
#pragma once

#include <cstdint>

#include "common/data_type.h"
#include "common/gdn_config.h"
#include "common/kernel/builtins.h"
#include "common/kernel/gdn_memory.h"
#include "common/kernel/gdn_mfma.h"
#include "common/kernel/gdn_state.h"
#include "common/layout.h"
#include "common/number_formats.h"
#include "gfx950/gdn_config.h"
#include "gfx950/isa.h"

namespace lockstep::gfx950 {

struct GdnMatrix : Mfma<DataType::kBf16, gdn::kTile>, gfx9::GdnFloatMath {
  using Operand = Words<kOperandBytes>;
  // A transposing read gives 16 adjacent channels, which are one of the state's tiles.
  static constexpr gdn::KeyOrder kKeyOrder = {.per_step = 32, .per_group = 4, .per_run = 16};

  static LOCKSTEP_DEVICE uint32_t Narrow(float low, float high) {
    return NarrowPair<DataType::kBf16>(low, high);
  }
};

template <typename Wave>
LOCKSTEP_DEVICE auto ReadKeyColumns(const Wave& wave, const gdn::LdsRows<kGdnKeyTile>& k) {
  const auto& place = wave.place();
  const Coord first = {place.FirstRow() + place.index / 4,
                       2 * gdn::kStep * place.wave + 8 * (place.index % 4)};
  typename Wave::KeyColumns columns;
  Unroll<2 * gdn::kChunk / gdn::kTile>([&](int i) {
    const int half = i % 2;
    const int tokens = i / 2;
    SetPart(columns.steps[half][tokens / 2], tokens % 2,
            ReadLdsTransposed<2>(k.Address(first, {gdn::kTile * tokens, 2 * gdn::kTile * half})));
  });
  return columns;
}

}  // namespace lockstep::gfx950
