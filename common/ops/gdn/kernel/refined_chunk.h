// A chunk with further bits: S, the residuals and the updates each count as a high and a low part,
// as does P, and T as three.
#pragma once

#include <cstdint>

#include "common/data_type.h"
#include "common/device/builtins.h"
#include "common/ops/gdn/config.h"
#include "common/ops/gdn/kernel/chunk_wave.h"
#include "common/ops/gdn/kernel/operands.h"

namespace lockstep::gdn {

// Outputs before `first_refined` keep the bits of RunPlain(), which must not depend on the tokens
// that follow.
template <typename Mma, Config kConfig, typename Feed>
LOCKSTEP_DEVICE void ChunkWave<Mma, kConfig, Feed>::RunRefined(Chunk& now, int first_refined) {
  // The compiler would move what both paths compute to before the branch, where nothing hides it.
  now.decay = Opaque(now.decay);
  if constexpr (!Feed::kBringsValues)
    Unroll<kChunkValues>([&](int n) { values_[n] = PinnedPerLane(values_[n]); });
  const int first_in_lane = first_refined - RarePlace().index;
  const auto refine_output = [&](int token_tile, Accumulator& sum, const Accumulator& refined) {
    Unroll<kRun>(
        [&](int row) { sum[row] = kTile * token_tile >= first_in_lane ? refined[row] : sum[row]; });
  };
  TokenOperands low_residuals;
  RefineRecall(now, low_residuals, refine_output);
  Unroll<kStatePairs>([&](int n) { Scale(n, now.decay); });

  SchedBarrier();
  Operand middle_t[Order::kPerTriangle];
  Operand low_t[Order::kPerTriangle];
  Operand low_p[Order::kPerTriangle];
  ForTriangle([&](int i, Step step) __attribute__((flatten)) {
    middle_t[i] = FetchFactor(now, kMiddleT, step);
    low_t[i] = FetchFactor(now, kLowT, step);
    if (kHasOutputs) low_p[i] = FetchFactor(now, kLowP, step);
  });
  feed_.StartStep();
  // The smallest terms come first, so that they are not lost in the sum.
  Unroll<2>([&](int round) __attribute__((flatten)) {
    ForTriangle([&](int i, Step step) __attribute__((flatten)) {
      SchedBarrier();
      const Operand t = Read(step);
      Unroll<kTiles>([&](int tile) {
        Accumulator& sum = now.solved[step.tile][tile];
        const Operand& high = now.residuals[step.fragment][tile];
        const Operand& low = low_residuals[step.fragment][tile];
        sum = round == 0
                  ? Product<Mma>(t, low,
                                 Product<Mma>(middle_t[i], high,
                                              Product<Mma>(middle_t[i], low,
                                                           Product<Mma>(low_t[i], high, sum))))
                  : Product<Mma>(t, high, sum);
      });
    });
  });
  SchedBarrier();
  TokenOperands low_updates;
  Unroll<kChunkValues / 4>([&](int n) { ReadScales(kUpdateScale, n, now.update_scales); });
  Unroll<kTokenPairs>([&](int n) {
    const Pair at = Pair::Number(n);
    FindUpdates(now, n);
    const Accumulator& tile = now.solved[at.of][at.tile];
    low_updates[at.of / 2][at.tile][at.Word()] = Here(LowPair<Mma, kType>(
        tile[at.row], tile[at.row + 1], now.updates[at.of / 2][at.tile][at.Word()]));
  });

  if constexpr (kHasOutputs) {
    SchedBarrier();
    SetAsideNonFinite(now);
    Unroll<2>([&](int round) __attribute__((flatten)) {
      ForTriangle([&](int i, Step step) __attribute__((flatten)) {
        SchedBarrier();
        const Operand p = Read({Order::kMix, 0, step.tile, step.fragment});
        Unroll<kTiles>([&](int tile) {
          Accumulator& sum = now.mixed[step.tile][tile];
          const Operand& high = now.residuals[step.fragment][tile];
          const Operand& low = low_residuals[step.fragment][tile];
          if (round == 0) return Mix(sum, high, p, step);
          refine_output(step.tile, sum, Product<Mma>(low, p, Product<Mma>(high, low_p[i], sum)));
        });
      });
    });
    Unroll<kTokenTiles>([&](int i) { now.query_scales[i] = ReadQueryScale(i); });
    Unroll<kTokenPairs>([&](int n) { FindOutputs(now, n); });
    is_doubtful_ |= HasDoubtfulOutputs(now);
    StoreOutputsOfSome(now);
  }

  UnrollRange<Order::kUpdates, Order::kEnd>([&](int n) {
    if (n % 4 == Order::kUpdates % 4) SchedBarrier();
    if (Order::StartsStep(n)) feed_.StartStep();
    const Step step = Order::At(n);
    const Operand k = Read(step);
    Unroll<kTiles>([&](int tile) {
      Accumulator& sum = StateTile(step, tile);
      sum = Product<Mma, kType>(k, low_updates[step.fragment][tile], sum);
      sum = Product<Mma, kType>(k, now.updates[step.fragment][tile], sum);
    });
  });
  if (kIsF16) Unroll<kStatePairs>([&](int n) { Scale(n, now.unit); });
  if constexpr (!Feed::kBringsValues) {
    Unroll<kChunkValues>([&](int n) { ReadValue(now.number + 1, n); });
  }
  Start();
}

// k S and q S with the state's low part too, and the residuals' parts. Where beta is near 2 the
// state forgets nothing, so the errors of reading it in 16 bits would pile up.
template <typename Mma, Config kConfig, typename Feed>
template <typename RefineOutput>
LOCKSTEP_DEVICE void ChunkWave<Mma, kConfig, Feed>::RefineRecall(
    Chunk& now, TokenOperands& low_residuals, const RefineOutput& refine_output) {
  TokenTiles low_recalled = {};
  Unroll<Order::kPanels>([&](int panel) {
    if (panel > 0) feed_.StartStep();
    const int first = panel * Order::kFragments;
    Operand low[Order::kFragments][kTiles];
    Unroll<kStatePairs / Order::kPanels>([&](int n) {
      const Pair at = Pair::Number(n);
      const Accumulator& tile = state_.tiles[2 * first + at.of][at.tile];
      low[at.of / 2][at.tile][at.Word()] = LowPair<Mma, kType>(
          tile[at.row], tile[at.row + 1], narrowed_[first + at.of / 2][at.tile][at.Word()]);
    });
    Unroll<kTokenTiles>([&](int i) {
      SchedBarrier();
      Unroll<Order::kFragments>([&](int fragment) {
        const Operand k = feed_.KeyRows(panel, i, fragment);
        Unroll<kTiles>([&](int tile) {
          now.recalled[i][tile] =
              Product<Mma, kType>(k, narrowed_[first + fragment][tile], now.recalled[i][tile]);
          low_recalled[i][tile] =
              Product<Mma, kType>(k, low[fragment][tile], low_recalled[i][tile]);
        });
      });
      if (panel == Order::kPanels - 1) SplitResiduals(now, i, low_recalled[i], low_residuals);
    });
    Unroll<kHasOutputs ? kTokenTiles : 0>([&](int i) {
      SchedBarrier();
      Accumulator refinements[kTiles] = {};
      Unroll<Order::kFragments>([&](int fragment) {
        const Operand q = feed_.QueryRows(panel, i, fragment);
        Unroll<kTiles>([&](int tile) {
          now.answers[i][tile] =
              Product<Mma, kType>(narrowed_[first + fragment][tile], q, now.answers[i][tile]);
          refinements[tile] = Product<Mma, kType>(low[fragment][tile], q, refinements[tile]);
        });
      });
      Unroll<kTiles>([&](int tile) {
        refine_output(i, now.answers[i][tile], now.answers[i][tile] + refinements[tile]);
      });
    });
  });
}

// A low part that is not finite is 0.
template <typename Mma, Config kConfig, typename Feed>
LOCKSTEP_DEVICE void ChunkWave<Mma, kConfig, Feed>::SplitResiduals(
    Chunk& now, int token_tile, const Accumulator (&low_recalled)[kTiles],
    TokenOperands& low_residuals) {
  if constexpr (Feed::kBringsValues) {
    Unroll<kRun>([&](int row) { ReadValue(0, token_tile * kRun + row); });
  }
  Unroll<kRun / 4>(
      [&](int i) { ReadScales(kKeyScale, token_tile * kRun / 4 + i, now.key_scales); });
  Unroll<Pair::kPerRow>([&](int i) {
    const int n = token_tile * Pair::kPerRow + i;
    const Pair at = Pair::Number(n);
    FindResiduals(now, n);
    NarrowResiduals(now, n);
    const auto low = [&](int half) {
      const int row = at.row + half;
      const uint32_t high = now.residuals[at.of / 2][at.tile][at.Word()];
      const float rest = __builtin_fmaf(
          -now.key_scales[at.of][row], low_recalled[at.tile][row],
          now.recalled[at.of][at.tile][row] - WidenHalf<DataType::kBf16>(high, half));
      return IsFinite(rest) ? rest : 0;
    };
    low_residuals[at.of / 2][at.tile][at.Word()] = Here(Mma::NarrowOperand(low(0), low(1)));
  });
}

}  // namespace lockstep::gdn
