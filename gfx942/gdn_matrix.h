// gfx942's matrix instructions, as common/kernel/gdn_state.h wants them described.
#pragma once

#include <cstdint>

#include "common/data_type.h"
#include "common/gdn_config.h"
#include "common/kernel/builtins.h"
#include "common/kernel/gdn_memory.h"
#include "common/kernel/gdn_mfma.h"
#include "common/kernel/gdn_state.h"
#include "common/layout.h"
#include "gfx942/gdn_config.h"
#include "gfx942/isa.h"

namespace lockstep::gfx942 {

struct GdnMatrix : gfx9::GdnFloatMath {
  using Instruction = Mfma<DataType::kBf16>;
  using Sums = Instruction::Sums;
  using Operand = Words<16>;
  static constexpr FragmentLayout kLayout = Instruction::kLayout;
  // A dword of k has two channels, one for each of the state's tiles.
  static constexpr gdn::KeyOrder kKeyOrder = {
      .per_step = 32, .per_group = 8, .per_run = 4, .tiles_alternate = true};

  static LOCKSTEP_DEVICE Sums Multiply(Operand a, Operand b, Sums c) {
    Unroll<2>([&](int half) { c = Instruction::Multiply(Part<8>(a, half), Part<8>(b, half), c); });
    return c;
  }

  // To nearest even. The chip has no instruction for it, and a test for NaN would double the cost.
  static LOCKSTEP_DEVICE uint32_t Narrow(float low, float high) {
    const auto rounded = [](float value) {
      const auto bits = BitCast<uint32_t>(value);
      return bits + 0x7FFF + (bits >> 16 & 1);
    };
    return PickBytes(rounded(low), rounded(high), kHighHalves);
  }

  static constexpr uint32_t kLowHalves = 0x05040100;
  static constexpr uint32_t kHighHalves = 0x07060302;
};

// The chip has no transposing read. A lane reads its two channels of each of its tokens, and later
// sorts them by channel.
class KeyColumnReader {
 public:
  LOCKSTEP_DEVICE KeyColumnReader(const gdn::LdsRows<kGdnKeyTile>& k,
                                  const gdn::Place<GdnMatrix::kLayout>& place) {
    Unroll<kTokens>([&](int i) {
      pairs_[i] = k.Read<4>({place.FirstRow(), 2 * gdn::kStep * place.wave + 4 * place.index},
                            {i / 4 * gdn::kTile + i % 4, 0})[0];
    });
  }

  template <typename KeyColumns>
  LOCKSTEP_DEVICE KeyColumns Sorted() const {
    KeyColumns columns;
    Unroll<kTokens / 2>([&](int i) {
      const uint32_t first = pairs_[2 * i];
      const uint32_t second = pairs_[2 * i + 1];
      columns.steps[0][i / 4][i % 4] = PickBytes(first, second, GdnMatrix::kLowHalves);
      columns.steps[1][i / 4][i % 4] = PickBytes(first, second, GdnMatrix::kHighHalves);
    });
    return columns;
  }

 private:
  static constexpr int kTokens = gdn::kChunk / GdnMatrix::kLayout.Groups();
  uint32_t pairs_[kTokens];
};

}  // namespace lockstep::gfx942
