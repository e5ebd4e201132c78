// A chunk with further bits: S, the residuals and the updates each count as a high and a low part,
// as does P, and T as three. The smallest products have sums of their own, or the large terms would
// round them away.
#pragma once

#include <cstdint>

#include "common/data_type.h"
#include "common/device/builtins.h"
#include "common/device/interleave.h"
#include "common/device/layout.h"
#include "common/ops/gdn/config.h"
#include "common/ops/gdn/kernel/chunk_wave.h"
#include "common/ops/gdn/kernel/columns.h"
#include "common/ops/gdn/kernel/memory.h"
#include "common/ops/gdn/kernel/operands.h"
#include "common/ops/gdn/kernel/product_stream.h"
#include "common/ops/gdn/kernel/records.h"

namespace lockstep::gdn {

// Takes over after Recall(). Outputs before the first refined token keep the bits of RunPlain(),
// which must not depend on the tokens that follow.
template <typename Mma, Config kConfig, typename Feed>
class ChunkWave<Mma, kConfig, Feed>::Refined {
 public:
  static LOCKSTEP_DEVICE void Run(ChunkWave& wave, Chunk& now, int first_refined, bool has_low_t) {
    // The compiler would move what both paths compute to before the branch, where nothing hides it.
    now.decay = Opaque(now.decay);
    wave.feed_.ForgetAddresses();
    Lows lows = {.first_output = first_refined - wave.place_.Fresh().index};
    RefineRecall(wave, now, lows, has_low_t);
    Stream stream;
    Solve(wave, now, lows, stream);
    if constexpr (kHasOutputs) Mix(wave, now, lows, stream);
    Update(wave, now, lows, stream);
    if constexpr (kHasOutputs) {
      wave.is_doubtful_ |= IsDoubtful(now.mixed);
      wave.StoreOutputsOfSome(now);
    }
  }

 private:
  using Stream = ProductStream<Mma, Order, kTiles, Min(kReadAhead, 3)>;
  static constexpr int kMix = Order::kTriangles + Order::kPerTriangle;
  // A large state leaves no registers to fetch the triangles early.
  static constexpr bool kFetchesEarly = kConfig.key_dim * kTiles <= 128;

  struct Lows {
    // For a sum of outputs.
    LOCKSTEP_DEVICE void Refine(int token_tile, Accumulator& sum, Accumulator low) const {
      sum = kTile * token_tile >= first_output ? sum + low : sum;
    }

    int first_output;  // Counted from the lane's first token.
    Triangle middle_t = {};
    Triangle t = {};
    Triangle p = {};
    TokenOperands residuals = {};
    TokenOperands updates = {};
  };

  // Puts the state's low part in place of its high part.
  static LOCKSTEP_DEVICE void NarrowLowState(ChunkWave& wave, float decay) {
    // Where the decay has left nothing, the new state does not depend on the old.
    const float undecay = !kDecaysEarly ? 1 : decay > 0x1p-120F ? __builtin_amdgcn_rcpf(decay) : 0;
    Unroll<kStatePairs>([&](int n) {
      const Pair at = Pair::Number(n);
      const Accumulator& tile = wave.state_.tiles[at.of][at.tile];
      Operand& operand = wave.narrowed_[at.of / 2][at.tile];
      operand[at.Word()] = Here(LowPair<Mma, kType>(
          tile[at.row] * undecay, tile[at.row + 1] * undecay, operand[at.Word()]));
    });
  }

  // k S and q S with the state's low part. Where beta is near 2 the state forgets nothing, so the
  // errors of reading it in 16 bits would pile up.
  static LOCKSTEP_DEVICE void RefineRecall(ChunkWave& wave, Chunk& now, Lows& lows,
                                           bool has_low_t) {
    // Where steps take turns at LDS, only the last panel is still there.
    constexpr bool kFetches = Feed::kHasSteps && Order::kPanels > 1;
    const ChunkViews views = wave.views_.Fresh();
    const WholeRows k = {views.K(now.number, 0, kConfig.key_dim)};
    const WholeRows q = {views.Q(now.number, 0, kConfig.key_dim)};
    const Place<Mma::kLayout> place = wave.place_.Fresh();
    const auto read = [&](int n) __attribute__((flatten)) {
      if (!kFetches) return wave.Read(n);
      const Step step = Order::At(n);
      return ReadKeyFragment<Mma, Feed::kPanel>(step.kind == Order::kKeys ? k : q, place, step.tile,
                                                step.panel * Order::kFragments + step.fragment);
    };
    ProductStream<Mma, Order, kTiles, kFetches ? 6 : kReadAhead> stream;
    stream.template Start<0>(read);
    NarrowLowState(wave, now.decay);

    TokenTiles low_recalled = {};
    OutputTiles low_answers = {};
    TokenScales key_scales;
    constexpr int kEnd = kPer * (Order::kTriangles + kRecallIdle);
    stream.template Run<Stretch{0, Order::kTriangles, Order::kTriangles, 1, kRecallIdle}>(
        read,
        [&](Step step, const Operand& row, Turn turn) __attribute__((flatten)) {
          const Operand& low =
              wave.narrowed_[step.panel * Order::kFragments + step.fragment][turn.tile];
          if (step.kind == Order::kKeys) {
            Add<kType>(low_recalled[step.tile][turn.tile], row, low, turn);
          } else {
            Add<kType>(low_answers[step.tile], low, row, turn);
          }
        },
        Spread<kEnd - kPer*(Order::kPerPanel - Order::kFragments), kEnd,
               kHasOutputs ? kTokenTiles - 1 : 0>(
            [&](int i) { lows.Refine(i, now.answers[i], low_answers[i]); }),
        Spread<kFetchesEarly ? kEnd / 4 : kEnd - 1, kEnd, 2>([&](int i) __attribute__((flatten)) {
          if (i == 0) lows.middle_t = wave.FetchTriangle(views.Triangle(now.number, kMiddleT));
          if (i == 1)  // A chunk past the last gives zeros.
            lows.t =
                wave.FetchTriangle(views.Triangle(has_low_t ? now.number : views.Chunks(), kLowT));
        }),
        Spread<kScalesWindow>([&](int n) { wave.ReadScales(kKeyScale, n, key_scales); }),
        Spread<ResidualsWindow(1)>([&](int n) __attribute__((flatten)) {
          const Pair at = Pair::Number(n);
          Accumulator tile = now.recalled[at.of][at.tile];
          Unroll<2>([&](int i) {
            const int row = at.row + i;
            tile[row] = __builtin_fmaf(-key_scales[at.of][row], low_recalled[at.of][at.tile][row],
                                       tile[row]);
          });
          now.recalled[at.of][at.tile] = tile;
          lows.residuals[at.of / 2][at.tile][at.Word()] = Here(LowPair<Mma, DataType::kBf16>(
              tile[at.row], tile[at.row + 1], now.residuals[at.of / 2][at.tile][at.Word()]));
        }));
    constexpr int kLast = kTokenTiles - 1;
    if (kHasOutputs) lows.Refine(kLast, now.answers[kLast], low_answers[kLast]);
  }

  static LOCKSTEP_DEVICE void Solve(ChunkWave& wave, Chunk& now, Lows& lows, Stream& stream) {
    stream.template Start<Order::kTriangles>(wave.Reader());
    if (!kDecaysEarly) Unroll<kStatePairs>([&](int n) { wave.Scale(n, now.decay); });
    SchedBarrier();
    TokenTiles small = {};
    Unroll<3>([&](int term) __attribute__((flatten)) {
      ForTriangle([&](int i, Step step) __attribute__((flatten)) {
        Unroll<kPer>([&](int n) {
          const Turn turn = {term, n / kTiles, n % kTiles};
          if (turn.part > 0 && step.IsHalfEmpty()) return;
          Add<DataType::kBf16>(
              small[step.tile][turn.tile], (term < 2 ? lows.middle_t : lows.t).fragments[i],
              (term == 0 ? lows.residuals : now.residuals)[step.fragment][turn.tile], turn);
        });
      });
    });
    Unroll<kTokenTiles * kTiles>(
        [&](int i) { now.recalled[i / kTiles][i % kTiles] += small[i / kTiles][i % kTiles]; });
    SchedBarrier();
    if (kHasOutputs) lows.p = wave.FetchTriangle(wave.views_.Fresh().Triangle(now.number, kLowP));

    constexpr int kTerms = 2;
    constexpr int kGaps = kPer * kTerms * Order::kPerTriangle;
    stream.template Run<Stretch{Order::kTriangles, kMix, Order::kEnd, kTerms}>(
        wave.Reader(),
        [&](Step step, const Operand& t, Turn turn) __attribute__((flatten)) {
          if (turn.term == 0) return wave.Multiply(now, step, t, turn);
          Add<DataType::kBf16>(now.solved[step.tile][turn.tile], t,
                               lows.residuals[step.fragment][turn.tile], turn);
        },
        Spread<kGaps / 2, kGaps, kScaleReads>(
            [&](int n) { wave.ReadScales(kUpdateScale, n, now.update_scales); }));
  }

  static LOCKSTEP_DEVICE void SplitUpdates(Chunk& now, Lows& lows, int n) {
    const Pair at = Pair::Number(n);
    FindUpdates(now, n);
    const Accumulator tile = now.solved[at.of][at.tile];
    lows.updates[at.of / 2][at.tile][at.Word()] = Here(LowPair<Mma, kType>(
        tile[at.row], tile[at.row + 1], now.updates[at.of / 2][at.tile][at.Word()]));
  }

  static LOCKSTEP_DEVICE void Mix(ChunkWave& wave, Chunk& now, Lows& lows, Stream& stream) {
    // Each residual that is not finite has reached its own update.
    OutputTiles updates;
    Unroll<kTokenTiles>([&](int i) { updates[i] = now.solved[i][0]; });
    if (IsDoubtful(updates)) [[unlikely]] {
      wave.SetAsideNonFinite(now);
      Unroll<kTokenFragments>([&](int i) { ClearNonFinite(lows.residuals[i][0]); });
    }
    constexpr int kTerms = 3;
    constexpr int kGaps = kPer * kTerms * Order::kPerTriangle;
    OutputTiles low_mixed = {};
    stream.template Run<Stretch{kMix, Order::kUpdates, Order::kEnd, kTerms}>(
        wave.Reader(),
        [&](Step step, const Operand& p, Turn turn) __attribute__((flatten)) {
          if (turn.term == 0) return wave.Multiply(now, step, p, turn);
          Add<DataType::kBf16>(
              low_mixed[step.tile],
              (turn.term == 1 ? lows.residuals : now.residuals)[step.fragment][turn.tile],
              turn.term == 1 ? p : lows.p.fragments[Order::InTriangle(step)], turn);
        },
        Spread<0, kGaps, kTokenPairs>([&](int n)
                                          __attribute__((flatten)) { SplitUpdates(now, lows, n); }),
        Spread<kGaps / 2, kGaps, kTokenTiles>(
            [&](int i) { now.query_scales[i] = wave.ReadQueryScale(i); }));
    Unroll<kTokenTiles>([&](int i) { lows.Refine(i, now.mixed[i], low_mixed[i]); });
  }

  static LOCKSTEP_DEVICE void Update(ChunkWave& wave, Chunk& now, Lows& lows, Stream& stream) {
    constexpr int kTerms = 2;
    constexpr int kEach = kPer * kTerms;
    constexpr int kGaps = kEach * (Order::kEnd - Order::kUpdates);
    // Without outputs, no earlier product has hidden them.
    constexpr int kHalf = kHasOutputs ? 0 : kTokenPairs / 2;
    Unroll<kHalf>([&](int n) { SplitUpdates(now, lows, n); });
    stream.template Run<Stretch{Order::kUpdates, Order::kEnd, Order::kEnd, kTerms}>(
        wave.Reader(),
        [&](Step step, const Operand& k, Turn turn) __attribute__((flatten)) {
          if (turn.term == 1) return wave.Multiply(now, step, k, turn);
          Add<kType>(wave.StateTile(step, turn.tile), k, lows.updates[step.fragment][turn.tile],
                     turn);
        },
        Spread<0, kEach * Order::kPerPanel / 2, kHalf>(
            [&](int n) __attribute__((flatten)) { SplitUpdates(now, lows, kHalf + n); }),
        Spread<0, kGaps / 2, kHasOutputs ? kTokenPairs : 0>([&](int n) { FindOutputs(now, n); }),
        Spread<kGaps / 2, kGaps, Feed::kBringsValues ? 0 : kChunkValues>(
            [&](int n) { wave.ReadValue(now.number + 1, n); }),
        Spread<StateWindow(kGaps, kEach)>([&](int n) { wave.FinishState(now, n); }));
    wave.FinishLateState(now);
  }
};

}  // namespace lockstep::gdn
