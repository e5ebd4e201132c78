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
//   StartStep()              waits for the next, if the chip has a step for each panel of rows and
//                            of columns. The factors come with the first columns.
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

  using TokenTiles = Accumulator[kTokenTiles][kTiles];
  using TokenOperands = Operand[kTokenFragments][kTiles];
  using TokenWords = Words<2 * kRun * kTiles>;

 public:
  using State = Columns<Mma, kConfig, Feed::kPanel>;

  LOCKSTEP_DEVICE ChunkWave(const ChunkViews& views, const Place<Mma::kLayout>& place, Feed& feed,
                            State& state)
      : views_(views), place_(place), feed_(feed), state_(state) {
    if constexpr (!Feed::kBringsValues) Unroll<kChunkValues>([&](int n) { ReadValue(0, n); });
  }

  // Once the state is loaded.
  LOCKSTEP_DEVICE void Start() {
    Unroll<kEarlyStatePairs>([&](int n) { NarrowState(n); });
  }

  LOCKSTEP_DEVICE void Run(int chunk) {
    feed_.StartChunk(chunk);
    const auto of_chunk = ReadLds<16>(feed_.Scales() + ScalePlan::At(kDecay));
    Fragments fragments = {};
    Chunk now = {.number = chunk,
                 .decay = BitCast<float>(of_chunk[kDecay]),
                 .unit = BitCast<float>(of_chunk[kUpdateUnit])};
    Unroll<kReadAhead>([&](int n) { fragments[n] = Read(Order::At(n)); });
    SchedBarrier();
    UnrollRange<kEarlyStatePairs, kStatePairs>([&](int n) { NarrowState(n); });
    SchedBarrier();
    const int first_refined = Uniform(BitCast<int>(of_chunk[kFirstRefined]));
    if (first_refined != kUnrefined) [[unlikely]] {
      RunRefined(now, first_refined);
      return;
    }
    RunPlain(now, fragments);
  }

  // Whether an output may not have been finite.
  LOCKSTEP_DEVICE bool IsDoubtful() const { return is_doubtful_; }

 private:
  static constexpr int kReadAhead = Min(Feed::kReadAhead, Order::kPerPanel);
  static constexpr int kChunkValues = kTokenTiles * kRun;

  // Apart from Chunk, because LLVM leaves an object with over 1,024 accesses in memory.
  using Fragments = Operand[Order::kEnd];

  // What a chunk has on its way. Most of it lives only for a few products.
  struct Chunk {
    int number;
    float decay;
    float unit;
    Accumulator key_scales[kTokenTiles] = {};
    Accumulator update_scales[kTokenTiles] = {};
    float query_scales[kTokenTiles] = {};
    TokenTiles recalled = {};  // k S, and then the residuals.
    TokenTiles answers = {};   // q S
    TokenTiles solved = {};    // T residuals, and then the updates.
    TokenTiles mixed = {};     // P residuals, and then the outputs.
    TokenOperands residuals = {};
    TokenOperands updates = {};
    TokenWords outputs[kTokenTiles] = {};
  };

  LOCKSTEP_DEVICE void RunPlain(Chunk& now, Fragments& fragments) {
    // Windows count products, each of which is so many instructions.
    constexpr int kPer = kTiles * Mma::kParts;
    constexpr int kFirstResiduals = Order::kLastKeys + Order::kFragments + 1;
    constexpr int kSolve = Order::kTriangles;
    constexpr int kUpdate = Order::kUpdates;
    constexpr int kEnd = Order::kEnd;
    constexpr int kHalfPanel = Order::kPerPanel / 2;
    // Without outputs, the solve has to wait for fewer products, and the updates likewise.
    constexpr int kResidualsDone = kSolve + (kHasOutputs ? 0 : 4);
    constexpr int kFirstUpdatesDone = kUpdate - (kHasOutputs ? 2 : 0);
    constexpr int kValuesFrom = Feed::kBringsValues ? Order::kLastKeys : kSolve + 4;
    constexpr int kValuesTo = Feed::kBringsValues ? kValuesFrom + 3 * Order::kFragments : kEnd;
    constexpr int kOutputOps = kHasOutputs ? kTokenPairs : 0;
    constexpr int kScaleReads = kChunkValues / 4;

    InterleaveExactly<kPer * kEnd>(
        [&](int i) {
          Multiply(now, Order::At(i / kPer), fragments[i / kPer], i % kPer / kTiles, i % kTiles);
        },
        Spread<0, kPer*(kEnd - kReadAhead), kEnd - kReadAhead>([&](int i) {
          if (Order::StartsStep(i + kReadAhead)) feed_.StartStep();
          fragments[i + kReadAhead] = Read(Order::At(i + kReadAhead));
        }),
        Spread<kPer * kValuesFrom, kPer * kValuesTo, kChunkValues>(
            [&](int n) { ReadValue(now.number + 1, n); }),
        Spread<kPer * Order::kLastKeys, kPer*(Order::kLastKeys + 3 * Order::kFragments),
               kScaleReads>([&](int n) { ReadScales(kKeyScale, n, now.key_scales); }),
        Spread<kPer*(kSolve - 3), kPer*(kSolve + 3), kScaleReads>(
            [&](int n) { ReadScales(kUpdateScale, n, now.update_scales); }),
        Spread<kPer*(kUpdate - 4), kPer*(kUpdate - 2), kHasOutputs ? kTokenTiles : 0>(
            [&](int i) { now.query_scales[i] = ReadQueryScale(i); }),
        Spread<0, kPer*(kHasOutputs ? kSolve : kFirstResiduals + 2), kStatePairs>(
            [&](int n) { Scale(n, now.decay); }),
        Spread<kPer * kFirstResiduals, kPer * kResidualsDone, 2 * kTokenPairs>(
            [&](int n) { n % 2 == 0 ? FindResiduals(now, n / 2) : NarrowResiduals(now, n / 2); }),
        Spread<kPer*(kSolve + 2), kPer * kFirstUpdatesDone, kTokenPairs / 2>(
            [&](int n) { FindUpdates(now, n); }),
        Spread<kPer*(kHasOutputs ? kFirstUpdatesDone : kUpdate), kPer*(kUpdate + kHalfPanel),
               kTokenPairs / 2>([&](int n) { FindUpdates(now, kTokenPairs / 2 + n); }),
        Spread<kPer*(kUpdate + 1), kPer*(kEnd - 2), kOutputOps>(
            [&](int n) { FindOutputs(now, n); }),
        Spread<kPer*(kEnd - kKeyTiles + 2), kPer * kEnd, kEarlyStatePairs>([&](int n) {
          if (kIsF16) Scale(n, now.unit);
          NarrowState(n);
        }));
    if (kIsF16) UnrollRange<kEarlyStatePairs, kStatePairs>([&](int n) { Scale(n, now.unit); });

    if constexpr (kHasOutputs) {
      const bool is_doubtful = HasDoubtfulOutputs(now);
      const GlobalView o = views_.O(now.number);
      if (!is_doubtful && o.rows >= kChunk) [[likely]] {
        Unroll<kTokenTiles>([&](int i) { StoreOutputs(o, i, now.outputs[i]); });
        return;
      }
      if (is_doubtful) ShieldEarlierTokens(now);
      StoreOutputsOfSome(now);
    }
  }

  LOCKSTEP_DEVICE Operand Read(Step step) const {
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

  // From the workspace, for the rare paths. Pinned, or its offsets would take registers in the
  // loop.
  LOCKSTEP_DEVICE Operand FetchFactor(const Chunk& now, Factor factor, Step step) const {
    const Buffer triangle = AsBuffer(views_.RareTriangle(now.number, factor));
    const int row = PinnedPerLane(0) + FactorOffset(RarePlace(), step.tile, 0);
    return TriangleFragment(step.tile, step.fragment, [&](int column) {
      return triangle.Load<2 * kRun>(row + 2 * kTile * column);
    });
  }
  LOCKSTEP_DEVICE Place<Mma::kLayout> RarePlace() const {
    return {.wave = place_.wave, .lane = PinnedPerLane(place_.lane)};
  }

  LOCKSTEP_DEVICE void Multiply(Chunk& now, Step step, const Operand& read, int part, int tile) {
    if (part > 0 && step.IsHalfEmpty()) return;
    const auto add = [&]<DataType kAs>(Accumulator& sum, const Operand& a, const Operand& b) {
      sum = Mma::template MultiplyPart<kAs>(part, a, b, sum);
    };
    const int of_keys = step.panel * Order::kFragments + step.fragment;
    if (step.kind == Order::kKeys) {
      add.template operator()<kType>(now.recalled[step.tile][tile], read, narrowed_[of_keys][tile]);
    } else if (step.kind == Order::kQueries) {
      add.template operator()<kType>(now.answers[step.tile][tile], narrowed_[of_keys][tile], read);
    } else if (step.kind == Order::kSolve) {
      add.template operator()<DataType::kBf16>(now.solved[step.tile][tile], read,
                                               now.residuals[step.fragment][tile]);
    } else if (step.kind == Order::kMix) {
      add.template operator()<DataType::kBf16>(now.mixed[step.tile][tile],
                                               now.residuals[step.fragment][tile], read);
    } else {
      add.template operator()<kType>(StateTile(step, tile), read, now.updates[step.fragment][tile]);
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
      // Pinned, or each token's offset would take a register.
      const GlobalRows rows = {views_.V(next_chunk)};
      const int stride = Pinned(static_cast<int>(rows.view.stride));
      values_[n] = rows.AsBuffer().Load<4>(static_cast<unsigned>(rows.view.BufferOffset(place)) +
                                           by.row * stride)[0];
    }
  }
  LOCKSTEP_DEVICE float ValueOf(int token_tile, int row, int tile) const {
    const uint32_t word = values_[token_tile * kRun + row];
    if (kTiles > 1) return WidenHalf<kType>(word, tile);
    // A selector of 0x0C gives a zero byte.
    const uint32_t bytes = place_.index % 2 == 0 ? 0x01000C0C : 0x03020C0C;
    return WidenHalf<kType>(__builtin_amdgcn_perm(0, word, bytes), 1);
  }

  // Those of the nth four of the lane's tokens.
  LOCKSTEP_DEVICE void ReadScales(TokenScale scale, int n, Accumulator (&into)[kTokenTiles]) const {
    const int tile = 4 * n / kRun;
    const int row = 4 * n % kRun;
    const auto four = BitCast<Vector<float, 4>>(
        ReadLds<16>(feed_.Scales() + ScalePlan::At(scale, kTile * tile + row + place_.FirstRow())));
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

  LOCKSTEP_DEVICE void FindResiduals(Chunk& now, int n) const {
    const Pair at = Pair::Number(n);
    Accumulator& tile = now.recalled[at.of][at.tile];
    Unroll<2>([&](int i) {
      const int row = at.row + i;
      tile[row] =
          __builtin_fmaf(-now.key_scales[at.of][row], tile[row], ValueOf(at.of, row, at.tile));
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
    const int of = n / Pair::kPerRow;
    const int word = n % Pair::kPerRow;
    const auto output = [&](int channel) {
      Accumulator& tile = now.mixed[of][channel % kTiles];
      const int row = channel / kTiles;
      tile[row] =
          __builtin_fmaf(now.answers[of][channel % kTiles][row], now.query_scales[of], tile[row]);
      return tile[row];
    };
    const float first = output(2 * word);
    now.outputs[of][word] = Here(NarrowOutput<Mma, kType>(first, output(2 * word + 1)));
  }

  // The compiler would move what is used only after a branch to there.
  static LOCKSTEP_DEVICE uint32_t Here(uint32_t word) {
    PrecomputePerLane(BitCast<int>(word));
    return word;
  }

  LOCKSTEP_DEVICE bool HasDoubtfulOutputs(const Chunk& now) const {
    FiniteProbe probe;
    Unroll<kTokenTiles * kTiles>([&](int i) { probe.Add(now.mixed[i / kTiles][i % kTiles]); });
    return probe.FiredInAnyLane();
  }

  LOCKSTEP_DEVICE void StoreOutputs(const GlobalView& o, int token_tile, TokenWords words) const {
    const unsigned in_tile = place_.index * static_cast<int>(o.stride) +
                             2 * kTiles * (kTile * place_.wave + place_.FirstRow());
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

  // P's zeros do not keep a NaN or an infinity from earlier tokens. So this sets such residuals to
  // 0, and starts the sums of P residuals at NaN from each one's token on, and otherwise at 0.
  LOCKSTEP_DEVICE void SetAsideNonFinite(Chunk& now) const {
    const Place<Mma::kLayout> place = RarePlace();
    TokenOperands signs;
    Unroll<kTokenFragments * kTiles>([&](int i) {
      Operand& operand = now.residuals[i / kTiles][i % kTiles];
      // Only an exponent of all ones carries into the sign's place.
      const Operand found = ((operand & 0x7F807F80U) + 0x00800080U) & 0x80008000U;
      signs[i / kTiles][i % kTiles] = found;
      operand &= ~(found | (found - (found >> 15)));
    });
    const auto diagonal =
        Truncated<kRun>([&](int i) { return place.FirstRow() + i <= place.index ? 1.0F : 0.0F; });
    const auto below = Truncated<kRun>([](int) { return 1.0F; });
    TokenTiles spoiled = {};
    ForTriangle([&](int, Step step) {
      const Operand sees = TriangleFragment(step.tile, step.fragment, [&](int column) {
        return column == step.tile ? diagonal : below;
      });
      Unroll<kTiles>([&](int tile) {
        Accumulator& sum = spoiled[step.tile][tile];
        sum = Product<Mma>(signs[step.fragment][tile] >> 1, sees, sum);
      });
    });
    Unroll<kTokenTiles * kTiles>([&](int i) {
      Unroll<kRun>([&](int row) {
        now.mixed[i / kTiles][i % kTiles][row] =
            spoiled[i / kTiles][i % kTiles][row] > 0 ? __builtin_nanf("") : 0;
      });
    });
  }

  // As Multiply() has it, down to the instructions that it leaves out.
  static LOCKSTEP_DEVICE void Mix(Accumulator& sum, const Operand& residuals, const Operand& p,
                                  Step step) {
    Unroll<Mma::kParts>([&](int part) {
      if (part > 0 && step.IsHalfEmpty()) return;
      sum = Mma::template MultiplyPart<DataType::kBf16>(part, residuals, p, sum);
    });
  }

  LOCKSTEP_DEVICE void ShieldEarlierTokens(Chunk& now) {
    is_doubtful_ = true;
    SetAsideNonFinite(now);
    ForTriangle([&](int, Step step) {
      const Operand p = FetchFactor(now, kP, step);
      Unroll<kTiles>([&](int tile) {
        Mix(now.mixed[step.tile][tile], now.residuals[step.fragment][tile], p, step);
      });
    });
    Unroll<kTokenPairs>([&](int n) { FindOutputs(now, n); });
  }

  // These are in refined_chunk.h.
  LOCKSTEP_DEVICE void RunRefined(Chunk& now, int first_refined);
  template <typename RefineOutput>
  LOCKSTEP_DEVICE void RefineRecall(Chunk& now, TokenOperands& low_residuals,
                                    const RefineOutput& refine_output);
  LOCKSTEP_DEVICE void SplitResiduals(Chunk& now, int token_tile,
                                      const Accumulator (&low_recalled)[kTiles],
                                      TokenOperands& low_residuals);

  const ChunkViews& views_;
  const Place<Mma::kLayout>& place_;
  Feed& feed_;
  State& state_;
  Operand narrowed_[kKeyTiles / 2][kTiles];  // The state.
  uint32_t values_[kChunkValues];
  bool is_doubtful_ = false;
};

}  // namespace lockstep::gdn
