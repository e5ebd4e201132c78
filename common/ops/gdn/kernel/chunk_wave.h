// What a wave computes for one chunk of the whole operator. docs/internals/kernels.md derives it:
//
//   residuals = v - key_scale k S
//   updates = update_scale T residuals
//   o = query_scale q S + P residuals
//   S = decay S + k^T updates
//
// A wave has all key channels and all tokens of its own columns. So each result is the next
// product's operand in the lanes where it arose, and waves exchange nothing. The outputs are
// computed transposed, which gives a lane adjacent channels of a token to store.
//
// The first operands come from LDS, through the chip's Feed. Tokens past the end arrive as zeros.
//   kPanel, kReadAhead       the key channels of a panel, and how many fragments to read early
//   StartChunk(chunk)        waits for the chunk's first step
//   kHasSteps, StartStep()   whether there is a step for each panel of rows and of columns, and the
//                            wait for the next. The factors come with the first columns.
//   ForgetAddresses()        has later reads compute theirs anew
//   KeyRows(panel, token_tile, fragment), QueryRows(...), KeyColumns(panel, key_tile, fragment)
//   FactorTile(factor, row, column), Scales()
//   Values()                 the rows of v, if kBringsValues. Otherwise the wave fetches its own.
#pragma once

#include <cstdint>

#include "common/data_type.h"
#include "common/device/buffer.h"
#include "common/device/builtins.h"
#include "common/device/global_view.h"
#include "common/device/interleave.h"
#include "common/device/layout.h"
#include "common/ops/gdn/config.h"
#include "common/ops/gdn/kernel/chunk_order.h"
#include "common/ops/gdn/kernel/columns.h"
#include "common/ops/gdn/kernel/memory.h"
#include "common/ops/gdn/kernel/operands.h"
#include "common/ops/gdn/kernel/product_stream.h"
#include "common/ops/gdn/kernel/records.h"

namespace lockstep::gdn {

template <typename Mma, Config kConfig, typename Feed>
class ChunkWave {
  using Accumulator = Mma::Accumulator;
  using Operand = Mma::Operand;
  using Order = ChunkOrder<kConfig, Feed::kPanel>;
  using Step = Order::Step;
  static constexpr DataType kType = kConfig.type;
  static constexpr bool kIsF16 = kType == DataType::kF16;
  static constexpr bool kHasOutputs = kConfig.HasOutputs();
  static constexpr int kRun = Mma::kLayout.run;
  static constexpr int kTiles = kConfig.tiles;
  static constexpr int kKeyTiles = kConfig.key_dim / kTile;

  // The vector unit works on pairs of entries, which share a register once they are narrowed.
  struct Pair {
    static constexpr int kPerRow = kTiles * kRun / 2;  // Of tiles.
    static constexpr Pair Number(int n) {
      return {n / kPerRow, n % kPerRow / (kRun / 2), n % (kRun / 2) * 2};
    }
    constexpr int Word() const { return (of % 2 * kRun + row) / 2; }

    int of;  // The tile of keys or of tokens.
    int tile;
    int row;
  };
  static constexpr int kStatePairs = kKeyTiles * Pair::kPerRow;
  static constexpr int kTokenPairs = kTokenTiles * Pair::kPerRow;
  // The last fragment of the state is narrowed while the next chunk's first reads are under way.
  static constexpr int kEarlyStatePairs = kStatePairs - 2 * Pair::kPerRow;

  using TokenScales = Accumulator[kTokenTiles];
  using TokenTiles = Accumulator[kTokenTiles][kTiles];
  using TokenOperands = Operand[kTokenFragments][kTiles];
  using TokenWords = Words<2 * kRun>;
  using OutputTiles = Accumulator[kTokenTiles];
  static_assert(!kHasOutputs || kTiles == 1);

 public:
  using State = Columns<Mma, kConfig, Feed::kPanel>;

  LOCKSTEP_DEVICE ChunkWave(const ChunkViews& views, const Place<Mma::kLayout>& place, Feed& feed,
                            State& state, bool is_map)
      : views_(views), place_(place), feed_(feed), state_(state), is_map_(is_map) {
    if constexpr (!Feed::kBringsValues) Unroll<kChunkValues>([&](int n) { ReadValue(0, n); });
  }

  // Once the state is loaded.
  LOCKSTEP_DEVICE void Start() {
    Unroll<kEarlyStatePairs>([&](int n) { NarrowState(n); });
  }

  LOCKSTEP_DEVICE void Run(int chunk) {
    feed_.StartChunk(chunk);
    const auto of_chunk = ReadLds<16>(feed_.Scales() + ScalePlan::At(kDecay));
    Chunk now = {.number = chunk,
                 .decay = BitCast<float>(of_chunk[kDecay]),
                 .unit = BitCast<float>(of_chunk[kUpdateUnit])};
    Stream stream;
    stream.template Start<0>(Reader());
    UnrollRange<kEarlyStatePairs, kStatePairs>([&](int n) { NarrowState(n); });
    SchedBarrier();
    const int first_refined = Uniform(BitCast<int>(of_chunk[kFirstRefined]));
    // A map has no v to compare with, and only outputs depend on which token is the first.
    const bool ignores_marks = !kHasOutputs && (is_map_ || first_refined != kUnrefined);
    const uint32_t heeded = kHasOutputs ? ~0U : Pinned(ignores_marks ? 0 : ~0U);
    limits_ = {
        __builtin_fmaxf(limits_.inverse_state_limit, BitCast<float>(of_chunk[kInverseStateLimit])),
        limits_.decay * (kIsF16 ? now.decay * now.unit : now.decay)};
    const uint32_t marks = Recall(now, stream) & heeded;
    int first = first_refined;
    if (AnyLane(marks != 0)) [[unlikely]]
      first = FirstOverwriting(now, marks, first_refined);
    // Pinned, or the compiler would merge the branches, and keep both paths' values in registers.
    if (Pinned(first) != kUnrefined) [[unlikely]] {
      Refined::Run(*this, now, first, /*has_low_t=*/first_refined != kUnrefined);
      return;
    }
    RunPlain(now, stream);
  }

  // Whether an output may not have been finite.
  LOCKSTEP_DEVICE bool IsDoubtful() const { return is_doubtful_; }
  // Of the chunks so far.
  LOCKSTEP_DEVICE MapLimits Limits() const { return limits_; }

 private:
  class Refined;

  static constexpr int kReadAhead = Min(Feed::kReadAhead, Order::kPerTriangle);
  static constexpr int kChunkValues = kTokenTiles * kRun;
  static constexpr int kScaleReads = kChunkValues / 4;
  // A product is so many instructions.
  static constexpr int kPer = kTiles * Mma::kParts;
  // Refined outputs need the state as it was, of which the chunk's decay may leave nothing.
  static constexpr bool kDecaysEarly = !kHasOutputs;

  // Each tile of residuals follows its k S. Without q S, nothing hides the last one.
  static constexpr int kRecallIdle = kHasOutputs ? 0 : Order::kFragments + 1;
  static constexpr Window ResidualsWindow(int ops_per_pair) {
    return {kPer * (Order::kLastKeys + Order::kFragments + 1),
            kPer * (Order::kTriangles + kRecallIdle), ops_per_pair * kTokenPairs};
  }
  // Each tile's scales and values are read just before its residuals.
  static constexpr Window kScalesWindow = {
      kPer * Order::kLastKeys, kPer*(Order::kLastKeys + (kHasOutputs ? 5 : 3) * Order::kFragments),
      kScaleReads};

  // Each tile of the state is narrowed two products after its last update.
  static constexpr Window StateWindow(int end, int per_product) {
    return {end - per_product * (kKeyTiles - 2), end, kEarlyStatePairs};
  }

  // Apart from Chunk, because LLVM leaves an object with over 1,024 accesses in memory.
  using Stream = ProductStream<Mma, Order, kTiles, kReadAhead, /*kAwaitsPairs=*/true>;

  // What a chunk has on its way. Most of it lives only for a few products.
  struct Chunk {
    int number;
    float decay;
    float unit;
    TokenScales update_scales = {};
    float query_scales[kTokenTiles] = {};
    TokenTiles recalled = {};  // k S, and then the residuals.
    OutputTiles answers = {};  // q S
    TokenTiles solved = {};    // T residuals, and then the updates.
    OutputTiles mixed = {};    // P residuals, and then the outputs.
    TokenOperands residuals = {};
    TokenOperands updates = {};
    TokenWords outputs[kTokenTiles] = {};
  };

  // How every chunk starts, up to the residuals. Gives a bit for each of the lane's tokens, with
  // the last lowest, that is set if its k S passes its recall limit.
  LOCKSTEP_DEVICE uint32_t Recall(Chunk& now, Stream& stream) {
    // The next step would give up the rows, which a refined chunk reads again.
    constexpr int kReadsTo = Feed::kHasSteps ? Order::kTriangles : Order::kEnd;
    TokenScales limits;
    TokenScales key_scales;
    uint32_t marks = 0;
    stream.template Run<Stretch{0, Order::kTriangles, kReadsTo, 1, kRecallIdle}>(
        Reader(), Multiplier(now),
        Spread<kScalesWindow.from, kScalesWindow.to, Feed::kBringsValues ? kChunkValues : 0>(
            [&](int n) { ReadValue(0, n); }),
        Spread<kScalesWindow>([&](int n) {
          ReadScales(kRecallLimit, n, limits);
          ReadScales(kKeyScale, n, key_scales);
        }),
        Spread<0, kPer*(Order::kLastKeys + 2 * Order::kFragments), kDecaysEarly ? kStatePairs : 0>(
            [&](int n) { Scale(n, now.decay); }),
        Spread<ResidualsWindow(3)>([&](int n) {
          if (n % 3 == 0) Mark(now, n / 3, limits, marks);
          if (n % 3 == 1) FindResiduals(now, n / 3, key_scales);
          if (n % 3 == 2) NarrowResiduals(now, n / 3);
        }));
    return marks;
  }

  LOCKSTEP_DEVICE void RunPlain(Chunk& now, Stream& stream) {
    // Windows count from the solve.
    constexpr int kUpdate = Order::kUpdates - Order::kTriangles;
    constexpr int kEnd = Order::kEnd - Order::kTriangles;
    // Without outputs, the updates have to wait for fewer products.
    constexpr int kFirstUpdatesDone = kUpdate - (kHasOutputs ? 2 : 0);
    // So many pairs of the state decay while the first reads are under way.
    constexpr int kFirstDecayed = kDecaysEarly      ? kStatePairs
                                  : Feed::kHasSteps ? kStatePairs / 2
                                                    : 0;

    if (Feed::kHasSteps) stream.template Start<Order::kTriangles>(Reader());
    Unroll<kScaleReads / 2>([&](int n) { ReadScales(kUpdateScale, n, now.update_scales); });
    SchedBarrier();
    if (!kDecaysEarly) Unroll<kFirstDecayed>([&](int n) { Scale(n, now.decay); });
    stream.template Run<Stretch{Order::kTriangles, Order::kEnd, Order::kEnd}>(
        Reader(), Multiplier(now),
        Spread<kPer * 4, kPer * kEnd, Feed::kBringsValues ? 0 : kChunkValues>(
            [&](int n) { ReadValue(now.number + 1, n); }),
        Spread<kPer, kPer * 3, kScaleReads / 2>(
            [&](int n) { ReadScales(kUpdateScale, kScaleReads / 2 + n, now.update_scales); }),
        Spread<kPer*(kUpdate - 4), kPer*(kUpdate - 2), kHasOutputs ? kTokenTiles : 0>(
            [&](int i) { now.query_scales[i] = ReadQueryScale(i); }),
        Spread<0, kPer * kUpdate, kStatePairs - kFirstDecayed>(
            [&](int n) { Scale(kFirstDecayed + n, now.decay); }),
        Spread<kPer * 2, kPer * kFirstUpdatesDone, kTokenPairs / 2>(
            [&](int n) { FindUpdates(now, n); }),
        Spread<kPer * kFirstUpdatesDone, kPer*(kUpdate + Order::kPerPanel / 2), kTokenPairs / 2>(
            [&](int n) { FindUpdates(now, kTokenPairs / 2 + n); }),
        Spread<kPer*(kUpdate + 1), kPer*(kEnd - 2), kHasOutputs ? kTokenPairs : 0>(
            [&](int n) { FindOutputs(now, n); }),
        Spread<StateWindow(kPer * kEnd, kPer)>([&](int n) { FinishState(now, n); }));
    FinishLateState(now);

    if constexpr (kHasOutputs) {
      const bool is_doubtful = IsDoubtful(now.mixed);
      const GlobalView o = views_.O(now.number);
      if (!is_doubtful && o.rows >= kChunk) [[likely]] {
        Unroll<kTokenTiles>([&](int i) { StoreOutputs(o, i, now.outputs[i]); });
        return;
      }
      if (is_doubtful) ShieldEarlierTokens(now);
      StoreOutputsOfSome(now);
    }
  }

  LOCKSTEP_DEVICE auto Reader() const {
    return [this](int n) __attribute__((always_inline, flatten)) { return Read(n); };
  }
  LOCKSTEP_DEVICE Operand Read(int n) const {
    if (Order::StartsStep(n)) feed_.StartStep();
    const Step step = Order::At(n);
    if (step.kind == Order::kKeys) return feed_.KeyRows(step.panel, step.tile, step.fragment);
    if (step.kind == Order::kQueries) return feed_.QueryRows(step.panel, step.tile, step.fragment);
    if (step.kind == Order::kUpdate) return feed_.KeyColumns(step.panel, step.tile, step.fragment);
    return TriangleFragment(step.tile, step.fragment, [&](int column) {
      return feed_.FactorTile(step.kind == Order::kSolve ? kT : kP, step.tile, column);
    });
  }

  template <typename ReadTile>
  static LOCKSTEP_DEVICE Operand TriangleFragment(int row, int fragment, const ReadTile& read) {
    Operand operand = {};
    Unroll<2>([&](int half) {
      if (2 * fragment + half <= row) SetPart(operand, half, read(2 * fragment + half));
    });
    return operand;
  }

  // From the workspace, for the rare paths.
  struct Triangle {
    Operand fragments[Order::kPerTriangle];
  };
  LOCKSTEP_DEVICE Triangle FetchTriangle(const GlobalView& view) const {
    const Buffer record = AsBuffer(view);
    const Place<Mma::kLayout> place = place_.Fresh();
    Triangle triangle;
    ForTriangle([&](int i, Step step) __attribute__((flatten)) {
      triangle.fragments[i] = TriangleFragment(step.tile, step.fragment, [&](int column) {
        return record.Load<2 * kRun>(FactorOffset(place, step.tile, column));
      });
    });
    return triangle;
  }

  template <DataType kAs>
  static LOCKSTEP_DEVICE void Add(Accumulator& sum, const Operand& a, const Operand& b, Turn turn) {
    sum = Mma::template MultiplyPart<kAs>(turn.part, a, b, sum);
  }

  LOCKSTEP_DEVICE auto Multiplier(Chunk& now) {
    return [this, &now](Step step, const Operand& read, Turn turn)
               __attribute__((always_inline, flatten)) { Multiply(now, step, read, turn); };
  }
  LOCKSTEP_DEVICE void Multiply(Chunk& now, Step step, const Operand& read, Turn turn) {
    const int tile = turn.tile;
    const int of_keys = step.panel * Order::kFragments + step.fragment;
    if (step.kind == Order::kKeys) {
      Add<kType>(now.recalled[step.tile][tile], read, narrowed_[of_keys][tile], turn);
    } else if (step.kind == Order::kQueries) {
      Add<kType>(now.answers[step.tile], narrowed_[of_keys][tile], read, turn);
    } else if (step.kind == Order::kSolve) {
      // The workspace has T - I, so that a token's own residual is not rounded.
      Accumulator& sum = now.solved[step.tile][tile];
      if (step.fragment == 0 && turn.part == 0) sum = now.recalled[step.tile][tile];
      Add<DataType::kBf16>(sum, read, now.residuals[step.fragment][tile], turn);
    } else if (step.kind == Order::kMix) {
      Add<DataType::kBf16>(now.mixed[step.tile], now.residuals[step.fragment][tile], read, turn);
    } else {
      Add<kType>(StateTile(step, tile), read, now.updates[step.fragment][tile], turn);
    }
  }
  LOCKSTEP_DEVICE Accumulator& StateTile(Step update, int tile) {
    return state_.tiles[update.panel * 2 * Order::kFragments + update.tile][tile];
  }

  // The lane's nth token: of this chunk from the feed, or else of `next_chunk`.
  LOCKSTEP_DEVICE void ReadValue(int next_chunk, int n) {
    // With one tile, two lanes read the same dword. The compiler would widen a 16-bit load as soon
    // as it could, and so wait for it too early.
    const Coord place = {place_.FirstRow(), 2 * kTiles * (kTile * place_.wave + place_.index) & ~3};
    const Coord by = {n / kRun * kTile + n % kRun, 0};
    if constexpr (Feed::kBringsValues) {
      values_[n] = feed_.Values().template Read<4>(place, by)[0];
    } else {
      // From the token before, or each token's offset would take a register.
      const GlobalRows rows = {views_.V(next_chunk)};
      const int rows_on = n % kRun == 0 ? kTile - kRun + 1 : 1;
      value_offset_ =
          PinnedPerLane(n == 0 ? rows.view.BufferOffset(place)
                               : value_offset_ + rows_on * static_cast<int>(rows.view.stride));
      values_[n] = rows.AsBuffer().Load<4>(value_offset_)[0];
    }
  }
  LOCKSTEP_DEVICE float ValueOf(int token_tile, int row, int tile) const {
    const uint32_t word = values_[token_tile * kRun + row];
    if (kTiles > 1) return WidenHalf<kType>(word, tile);
    // A selector of 0x0C gives a zero byte.
    const uint32_t bytes = place_.index % 2 == 0 ? 0x01000C0C : 0x03020C0C;
    const uint32_t high = __builtin_amdgcn_perm(0, word, bytes);
    return kIsF16 ? WidenHalf<kType>(high, 1) : BitCast<float>(high);
  }

  // Those of the nth four of the lane's tokens.
  LOCKSTEP_DEVICE void ReadScales(TokenScale scale, int n, TokenScales& into) const {
    const int tile = 4 * n / kRun;
    const int row = 4 * n % kRun;
    const auto four = BitCast<Vector<float, 4>>(ReadLds<16>(
        Opaque(feed_.Scales() + 4 * place_.FirstRow()) + ScalePlan::At(scale, kTile * tile + row)));
    Unroll<4>([&](int i) { into[tile][row + i] = four[i]; });
  }
  LOCKSTEP_DEVICE float ReadQueryScale(int token_tile) const {
    return BitCast<float>(
        ReadLds<4>(feed_.Scales() + ScalePlan::At(kQueryScale, kTile * token_tile + place_.index)));
  }

  // These take the number of a pair.
  LOCKSTEP_DEVICE void Scale(int n, float factor) {
    const Pair at = Pair::Number(n);
    Unroll<2>([&](int i) { state_.tiles[at.of][at.tile][at.row + i] *= factor; });
  }

  LOCKSTEP_DEVICE void NarrowState(int n) {
    const Pair at = Pair::Number(n);
    const Accumulator& tile = state_.tiles[at.of][at.tile];
    narrowed_[at.of / 2][at.tile][at.Word()] =
        Here(NarrowOperand<Mma, kType>(tile[at.row], tile[at.row + 1]));
  }

  LOCKSTEP_DEVICE void FinishState(const Chunk& now, int n) {
    if (kIsF16) Scale(n, now.unit);
    NarrowState(n);
  }
  LOCKSTEP_DEVICE void FinishLateState(const Chunk& now) {
    if (kIsF16) UnrollRange<kEarlyStatePairs, kStatePairs>([&](int n) { Scale(n, now.unit); });
  }

  // These two are in overwriting.h.
  static LOCKSTEP_DEVICE void Mark(const Chunk& now, int n, const TokenScales& limits,
                                   uint32_t& marks);
  LOCKSTEP_DEVICE int FirstOverwriting(const Chunk& now, uint32_t marks, int first_refined);

  LOCKSTEP_DEVICE void FindResiduals(Chunk& now, int n, const TokenScales& key_scales) const {
    const Pair at = Pair::Number(n);
    Accumulator& tile = now.recalled[at.of][at.tile];
    Unroll<2>([&](int i) {
      const int row = at.row + i;
      tile[row] = __builtin_fmaf(-key_scales[at.of][row], tile[row], ValueOf(at.of, row, at.tile));
    });
  }

  // Residuals are bf16 whatever the type. The NaN of an f16 may have any payload.
  static LOCKSTEP_DEVICE void NarrowResiduals(Chunk& now, int n) {
    const Pair at = Pair::Number(n);
    const Accumulator& tile = now.recalled[at.of][at.tile];
    now.residuals[at.of / 2][at.tile][at.Word()] =
        kIsF16 ? NarrowPair<DataType::kBf16>(tile[at.row], tile[at.row + 1])
               : Mma::NarrowOperand(tile[at.row], tile[at.row + 1]);
  }

  static LOCKSTEP_DEVICE void FindUpdates(Chunk& now, int n) {
    const Pair at = Pair::Number(n);
    Accumulator& tile = now.solved[at.of][at.tile];
    Unroll<2>([&](int i) { tile[at.row + i] *= now.update_scales[at.of][at.row + i]; });
    now.updates[at.of / 2][at.tile][at.Word()] =
        NarrowOperand<Mma, kType>(tile[at.row], tile[at.row + 1]);
  }

  // Here a pair is two adjacent channels.
  static LOCKSTEP_DEVICE void FindOutputs(Chunk& now, int n) {
    const Pair at = Pair::Number(n);
    Accumulator& tile = now.mixed[at.of];
    Unroll<2>([&](int i) {
      tile[at.row + i] =
          __builtin_fmaf(now.answers[at.of][at.row + i], now.query_scales[at.of], tile[at.row + i]);
    });
    now.outputs[at.of][at.row / 2] = Here(NarrowOutput<Mma, kType>(tile[at.row], tile[at.row + 1]));
  }

  // The compiler would move what is used only after a branch to there.
  static LOCKSTEP_DEVICE uint32_t Here(uint32_t word) {
    PrecomputePerLane(BitCast<int>(word));
    return word;
  }

  static LOCKSTEP_DEVICE bool IsDoubtful(const OutputTiles& tiles) {
    FiniteProbe probe;
    Unroll<kTokenTiles>([&](int i) { probe.Add(tiles[i]); });
    return probe.FiredInAnyLane();
  }

  LOCKSTEP_DEVICE void StoreOutputs(const GlobalView& o, int token_tile, TokenWords words) const {
    const unsigned in_tile =
        place_.index * static_cast<int>(o.stride) + 2 * (kTile * place_.wave + place_.FirstRow());
    WriteGlobal(const_cast<char*>(o.From({kTile * token_tile, 0}).origin) + in_tile, words);
  }
  LOCKSTEP_DEVICE void StoreOutputsOfSome(const Chunk& now) const {
    const GlobalView o = views_.O(now.number);
    Unroll<kTokenTiles>([&](int i) {
      if (place_.index < o.rows - kTile * i) StoreOutputs(o, i, now.outputs[i]);
    });
  }

  // Calls visit(i, step) for each product with a triangle.
  template <typename Visit>
  static LOCKSTEP_DEVICE void ForTriangle(const Visit& visit) {
    Unroll<Order::kPerTriangle>(
        [&](int i) __attribute__((flatten)) { visit(i, Order::At(Order::kTriangles + i)); });
  }

  // These are in shield.h.
  static LOCKSTEP_DEVICE Operand ClearNonFinite(Operand& operand);
  LOCKSTEP_DEVICE void SetAsideNonFinite(Chunk& now) const;
  LOCKSTEP_DEVICE void ShieldEarlierTokens(Chunk& now);

  const ChunkViews& views_;
  const Place<Mma::kLayout>& place_;
  Feed& feed_;
  State& state_;
  bool is_map_;
  Operand narrowed_[kKeyTiles / 2][kTiles];  // The state.
  uint32_t values_[kChunkValues];
  int value_offset_ = 0;
  MapLimits limits_;
  bool is_doubtful_ = false;
};

}  // namespace lockstep::gdn
