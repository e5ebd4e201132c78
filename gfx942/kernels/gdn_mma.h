// gfx942's matrix instructions, as common/ops/gdn/kernel/state.h wants them described.
#pragma once

#include <cstdint>

#include "common/data_type.h"
#include "common/device/builtins.h"
#include "common/device/layout.h"
#include "common/ops/gdn/config.h"
#include "common/ops/gdn/kernel/memory.h"
#include "common/ops/gdn/kernel/mfma.h"
#include "common/ops/gdn/kernel/state.h"
#include "gfx942/kernels/gdn_config.h"
#include "gfx942/kernels/isa.h"

namespace lockstep::gfx942 {

struct GdnMma : gfx9::GdnFloatMath {
  using Instruction = Mfma<DataType::kBf16>;
  using Accumulator = Instruction::Accumulator;
  using Operand = Words<16>;
  static constexpr FragmentLayout kLayout = Instruction::kLayout;
  // A dword of k has two channels, one for each of the state's tiles.
  static constexpr gdn::KeyOrder kKeyOrder = {
      .per_fragment = 32, .per_group = 8, .per_run = 4, .tiles_alternate = true};

  static LOCKSTEP_DEVICE Accumulator Multiply(Operand a, Operand b, Accumulator c) {
    Unroll<2>([&](int half) { c = Instruction::Multiply(Part<8>(a, half), Part<8>(b, half), c); });
    return c;
  }

  static LOCKSTEP_DEVICE uint32_t Narrow(float low, float high) {
    return NarrowToBf16Unchecked(low, high);
  }

  static constexpr uint32_t kLowHalves = 0x05040100;
  static constexpr uint32_t kHighHalves = 0x07060302;
};

// The chip has no transposing read. A lane reads its two channels of each of its tokens, and later
// sorts them by channel.
class KeyColumnReader {
 public:
  LOCKSTEP_DEVICE KeyColumnReader(const gdn::LdsRows<kGdnKeyTile>& k,
                                  const gdn::Place<GdnMma::kLayout>& place) {
    Unroll<kTokens>([&](int i) {
      pairs_[i] = k.Read<4>({place.FirstRow(), 2 * gdn::kDepth * place.wave + 4 * place.index},
                            {i / 4 * gdn::kTile + i % 4, 0})[0];
    });
  }

  template <typename KeyColumns>
  LOCKSTEP_DEVICE KeyColumns Sorted() const {
    KeyColumns columns;
    Unroll<kTokens / 2>([&](int i) {
      const uint32_t first = pairs_[2 * i];
      const uint32_t second = pairs_[2 * i + 1];
      columns.fragments[0][i / 4][i % 4] = PickBytes(first, second, GdnMma::kLowHalves);
      columns.fragments[1][i / 4][i % 4] = PickBytes(first, second, GdnMma::kHighHalves);
    });
    return columns;
  }

 private:
  static constexpr int kTokens = gdn::kChunk / GdnMma::kLayout.Groups();
  uint32_t pairs_[kTokens];
};

}  // namespace lockstep::gfx942
