// A chunk with further bits: S, the residuals and the updates each count as a high and a low part,
// as does P, and T as three. Products with a low part have sums of their own, or the large terms
// would round them away.
#pragma once

#include <cstdint>

#include "common/data_type.h"
#include "common/device/builtins.h"
#include "common/device/interleave.h"
#include "common/device/lanes.h"
#include "common/device/layout.h"
#include "common/ops/gdn/config.h"
#include "common/ops/gdn/kernel/chunk_wave.h"
#include "common/ops/gdn/kernel/columns.h"
#include "common/ops/gdn/kernel/memory.h"
#include "common/ops/gdn/kernel/operands.h"
#include "common/ops/gdn/kernel/product_stream.h"
#include "common/ops/gdn/kernel/records.h"

namespace lockstep::gdn {

// Takes over after Recall(). What it does not refine keeps the bits of RunPlain(), so that no
// result depends on later tokens, or on how many columns a wave has.
template <typename Mma, Config kConfig, typename Feed>
class ChunkWave<Mma, kConfig, Feed>::Refined {
 public:
  // `first_refined` is what the chunk's own tokens call for, and `overwriting` is from Recall().
  static LOCKSTEP_DEVICE void Run(ChunkWave& wave, Chunk& now, int first_refined,
                                  uint32_t overwriting) {
    // The compiler would move what both paths compute to before the branch, where nothing hides it.
    now.decay = Opaque(now.decay);
    wave.feed_.ForgetAddresses();
    const Place<Mma::kLayout> place = wave.place_.Fresh();
    int first = first_refined;
    if (kHasOutputs && AnyLane(overwriting != 0))
      first = Min(first, FirstMarked(place, overwriting));

    Lows lows = {
        .has_state = !kHasTwoGroups || first != kUnrefined,
        .first_output = (kHasTwoGroups ? FromLane(place.FirstRow(), first) : first) - place.index};
    RefineRecall(wave, now, lows, first_refined != kUnrefined);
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
  // Each group of kTile adjacent columns decides for itself.
  static constexpr bool kHasTwoGroups = kHasOutputs && kTiles > 1;
  using Stream = ProductStream<Mma, Order, kTiles, Min(kReadAhead, 3)>;
  static constexpr int kMix = Order::kTriangles + Order::kPerTriangle;
  // A large state leaves no registers to fetch the triangles early.
  static constexpr bool kFetchesEarly = kConfig.key_dim * kTiles <= 128;

  struct Lows {
    // For an operand of a product that only refines the state.
    LOCKSTEP_DEVICE Operand OrZero(Operand operand) const {
      return has_state ? operand : Operand{};
    }
    // For a sum of outputs.
    LOCKSTEP_DEVICE void Refine(int token_tile, Accumulator& sum, Accumulator low) const {
      sum = kTile * token_tile >= first_output ? sum + low : sum;
    }

    bool has_state;    // Whether the lane's columns of it are refined.
    int first_output;  // Counted from the lane's first token.
    Triangle middle_t = {};
    Triangle t = {};
    Triangle p = {};
    TokenOperands residuals = {};
    TokenOperands updates = {};
  };

  // The first token that is marked in the group of the lane's columns.
  static LOCKSTEP_DEVICE int FirstMarked(const Place<Mma::kLayout>& place, uint32_t marks) {
    const int n = marks == 0 ? 2 * kChunkValues : __builtin_clz(marks) - (32 - kChunkValues);
    int first = n / kRun * kTile + n % kRun + place.FirstRow();
    Unroll<__builtin_ctz(Mma::kLayout.wave_size)>([&](int level) {
      const int distance = 1 << level;
      if (distance >= kTile || distance < kTile / kTiles)
        first = Min(first, FromLane(place.lane ^ distance, first));
    });
    return first;
  }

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
    TokenTiles low_answers = {};
    TokenScales key_scales;
    constexpr int kEnd = kPer * (Order::kTriangles + kRecallIdle);
    stream.template Run<Stretch{0, Order::kTriangles, Order::kTriangles, 1, kRecallIdle}>(
        read,
        [&](Step step, const Operand& row, Turn turn) __attribute__((flatten)) {
          const Operand& low =
              wave.narrowed_[step.panel * Order::kFragments + step.fragment][turn.tile];
          if (step.kind == Order::kKeys) {
            Add<kType>(low_recalled[step.tile][turn.tile], row, lows.OrZero(low), turn);
          } else {
            Add<kType>(low_answers[step.tile][turn.tile], low, row, turn);
            if (step.panel == Order::kPanels - 1 && step.tile > 0 && step.fragment == 1 &&
                turn.part == 0)
              lows.Refine(step.tile - 1, now.answers[step.tile - 1][turn.tile],
                          low_answers[step.tile - 1][turn.tile]);
          }
        },
        Spread<kFetchesEarly ? kEnd / 4 : kEnd - 1, kEnd, 2>([&](int i) __attribute__((flatten)) {
          if (i == 0) lows.middle_t = wave.FetchTriangle(views.Triangle(now.number, kMiddleT));
          if (i == 1)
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
    Unroll<kHasOutputs ? kTiles : 0>(
        [&](int tile) { lows.Refine(kLast, now.answers[kLast][tile], low_answers[kLast][tile]); });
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
              lows.OrZero((term == 0 ? lows.residuals : now.residuals)[step.fragment][turn.tile]),
              turn);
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
                               lows.OrZero(lows.residuals[step.fragment][turn.tile]), turn);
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
    if (IsDoubtful(now.solved)) [[unlikely]] {
      wave.SetAsideNonFinite(now);
      Unroll<kTokenFragments * kTiles>(
          [&](int i) { ClearNonFinite(lows.residuals[i / kTiles][i % kTiles]); });
    }
    constexpr int kTerms = 3;
    constexpr int kGaps = kPer * kTerms * Order::kPerTriangle;
    TokenTiles low_mixed = {};
    stream.template Run<Stretch{kMix, Order::kUpdates, Order::kEnd, kTerms}>(
        wave.Reader(),
        [&](Step step, const Operand& p, Turn turn) __attribute__((flatten)) {
          if (turn.term == 0) return wave.Multiply(now, step, p, turn);
          Add<DataType::kBf16>(
              low_mixed[step.tile][turn.tile],
              (turn.term == 1 ? lows.residuals : now.residuals)[step.fragment][turn.tile],
              turn.term == 1 ? p : lows.p.fragments[Order::InTriangle(step)], turn);
        },
        Spread<0, kGaps, kTokenPairs>([&](int n)
                                          __attribute__((flatten)) { SplitUpdates(now, lows, n); }),
        Spread<kGaps / 2, kGaps, kTokenTiles>(
            [&](int i) { now.query_scales[i] = wave.ReadQueryScale(i); }));
    Unroll<kTokenTiles * kTiles>([&](int i) {
      lows.Refine(i / kTiles, now.mixed[i / kTiles][i % kTiles], low_mixed[i / kTiles][i % kTiles]);
    });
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
          Add<kType>(wave.StateTile(step, turn.tile), k,
                     lows.OrZero(lows.updates[step.fragment][turn.tile]), turn);
        },
        Spread<0, kEach * Order::kPerPanel / 2, kHalf>(
            [&](int n) __attribute__((flatten)) { SplitUpdates(now, lows, kHalf + n); }),
        Spread<0, kGaps / 2, kHasOutputs ? kTokenPairs : 0>([&](int n) { FindOutputs(now, n); }),
        Spread<kGaps / 2, kGaps, Feed::kBringsValues ? 0 : kChunkValues>(
            [&](int n) { wave.ReadValue(now.number + 1, n); }),
        Spread<kGaps - kEach*(kKeyTiles - 2), kGaps, kEarlyStatePairs>(
            [&](int n) { wave.FinishState(now, n); }));
    wave.FinishLateState(now);
  }
};

}  // namespace lockstep::gdn
