// Keeps a NaN or an infinity from the outputs of a chunk's earlier tokens. P's zeros do not.
#pragma once

#include "common/device/builtins.h"
#include "common/ops/gdn/config.h"
#include "common/ops/gdn/kernel/chunk_wave.h"
#include "common/ops/gdn/kernel/memory.h"
#include "common/ops/gdn/kernel/operands.h"

namespace lockstep::gdn {

// For bf16. Gives a sign bit for each that it has set to 0.
template <typename Mma, Config kConfig, typename Feed>
LOCKSTEP_DEVICE Mma::Operand ChunkWave<Mma, kConfig, Feed>::ClearNonFinite(Operand& operand) {
  // Only an exponent of all ones carries into the sign's place.
  const Operand found = ((operand & 0x7F807F80U) + 0x00800080U) & 0x80008000U;
  operand &= ~(found | (found - (found >> 15)));
  return found;
}

// Sets such residuals to 0, and starts the sums of P residuals at NaN from each one's token on, and
// otherwise at 0.
template <typename Mma, Config kConfig, typename Feed>
LOCKSTEP_DEVICE void ChunkWave<Mma, kConfig, Feed>::SetAsideNonFinite(Chunk& now) const {
  const Place<Mma::kLayout> place = place_.Fresh();
  Operand signs[kTokenFragments];
  Unroll<kTokenFragments>([&](int i) { signs[i] = ClearNonFinite(now.residuals[i][0]); });
  const auto diagonal =
      Truncated<kRun>([&](int i) { return place.FirstRow() + i <= place.index ? 1.0F : 0.0F; });
  const auto below = Truncated<kRun>([](int) { return 1.0F; });
  OutputTiles spoiled = {};
  ForTriangle([&](int, Step step) {
    const Operand sees = TriangleFragment(step.tile, step.fragment, [&](int column) {
      return column == step.tile ? diagonal : below;
    });
    spoiled[step.tile] = Product<Mma>(signs[step.fragment] >> 1, sees, spoiled[step.tile]);
  });
  Unroll<kChunkValues>([&](int n) {
    now.mixed[n / kRun][n % kRun] = spoiled[n / kRun][n % kRun] > 0 ? __builtin_nanf("") : 0;
  });
}

// Finds a plain chunk's outputs again, with the instructions of RunPlain() and so the same bits.
template <typename Mma, Config kConfig, typename Feed>
LOCKSTEP_DEVICE void ChunkWave<Mma, kConfig, Feed>::ShieldEarlierTokens(Chunk& now) {
  is_doubtful_ = true;
  SetAsideNonFinite(now);
  const Triangle p = FetchTriangle(views_.Fresh().Triangle(now.number, kP));
  ForTriangle([&](int i, Step step) {
    step.kind = Order::kMix;
    Unroll<Mma::kParts>([&](int part) {
      if (part == 0 || !step.IsHalfEmpty()) Multiply(now, step, p.fragments[i], {.part = part});
    });
  });
  Unroll<kTokenPairs>([&](int n) { FindOutputs(now, n); });
}

}  // namespace lockstep::gdn
