// The rows of one wave: their queries, scores, mask and output.
//
// Both products are transposed, S' = K Q' and O' = V' P', so that a lane holds part of one row of
// each matrix tile, and its rounded P is already an operand of the second product.
#pragma once

#include <cstdint>
#include <type_traits>

#include "common/data_type.h"
#include "common/device/builtins.h"
#include "common/device/fp8.h"
#include "common/device/layout.h"
#include "common/ops/attention/config.h"
#include "common/ops/attention/kernel/online_softmax.h"
#include "common/ops/attention/kernel/options.h"
#include "common/ops/attention/kernel/score_options.h"
#include "common/ops/attention/kernel/staged_rows.h"
#include "common/ops/attention/kernel/work.h"

namespace lockstep {

// The `index`th run of kBytes of a lane's chunks.
template <int kBytes, int kChunks>
LOCKSTEP_DEVICE Words<kBytes> OperandOf(const Words<kChunkBytes> (&chunks)[kChunks], int index) {
  Words<kBytes> operand;
  Unroll<kBytes / 4>([&](int i) {
    const int word = index * (kBytes / 4) + i;
    operand[i] = chunks[word / 4][word % 4];
  });
  return operand;
}

// One 16-bit channel of each of a lane's rows.
template <typename Row, int kCount>
LOCKSTEP_DEVICE Words<2 * kCount> ChannelOfRows(const Row (&rows)[kCount], int channel) {
  Words<2 * kCount> pairs;
  Unroll<kCount / 2>([&](int i) {
    pairs[i] = __builtin_amdgcn_perm(rows[2 * i + 1][channel / 2], rows[2 * i][channel / 2],
                                     channel % 2 == 0 ? 0x05040100 : 0x07060302);
  });
  return pairs;
}

// The output order of a wave whose lanes read adjacent channels of V, and give one to each tile.
template <FragmentLayout kLayout, int kTiles>
struct AdjacentChannels {
  static constexpr int Channel(int run, int group) {
    return kLayout.ResultRow(group * kLayout.extent, 8 * run / kTiles) * kTiles + 8 * run % kTiles;
  }
  static constexpr int Value(int run, int i) {
    return (8 * run + i) % kTiles * kLayout.ResultRegisters() + (8 * run + i) / kTiles;
  }
};

// Mma is the chip's instruction for kConfig.type. Chip is as for OnlineSoftmax and WidenCodes(),
// and Chip::Fp8Mma has the lane map of Mma. The careful path takes fewer rows and channels.
template <AttentionConfig kConfig, typename Mma, typename Chip,
          int kWaveRows = kConfig.tile.wave_rows, int kChannels = kConfig.v_dim / kConfig.Shares()>
class AttentionWave {
  static constexpr FragmentLayout kLayout = Mma::kLayout;
  static constexpr bool kScoresMayOverflow = kConfig.qk_type == DataType::kBf16;
  static constexpr int kGroups = kLayout.Groups();

 public:
  static constexpr int kLaneScores = LaneScores(kLayout);
  static constexpr int kRows = kWaveRows / kLayout.extent;  // Of each lane.
  static constexpr int kChunks = kConfig.QueryBytes() / (kGroups * kChunkBytes);
  static constexpr int kRunChannels = 8;
  using QkMma = std::conditional_t<kConfig.qk_type == kConfig.type, Mma, typename Chip::Fp8Mma>;
  using Softmax = OnlineSoftmax<Chip, kLayout, kRows, !kConfig.OnlyStreams()>;
  using Scores = RowAccumulators<typename Mma::Accumulator, kRows, kLaneScores>;

  // The lanes of a row hold its chunks in turn.
  Words<kChunkBytes> queries[kRows][kChunks];
  // One block's scores become P while the next one's are computed.
  Scores scores[2];
  RowAccumulators<typename Mma::Accumulator, kRows, kChannels / kGroups> acc_o = {};
  ScoreOptions<kRows, kLaneScores, Chip::kPackedMath> options;
  Softmax softmax;

  LOCKSTEP_DEVICE AttentionWave(const AttentionParams& params, const AttentionWork& work,
                                int skipped_rows = 0)
      : options(params.options, kConfig.MakesLogits() ? 1 : PlainScale(params, work),
                kConfig.HasScoreOptions()),
        softmax(options.Scale()),
        params_(params),
        work_(work),
        first_row_(work.first_row + (kConfig.IsLatent() ? 0 : work.wave * kConfig.tile.wave_rows) +
                   skipped_rows),
        key_(work.FirstBlockKey()) {
    const KeyRange first = work.SeenBy(params, first_row_);
    const KeyRange last = work.SeenBy(params, Min(first_row_ + kWaveRows, work.end_row) - 1);
    iterations_ = first_row_ < work.end_row ? work.IterationsUpTo(last.end) : 0;
    first_clear_key_ = last.begin;
    clear_keys_ = Max(first.end - kBlockKeys + 1 - last.begin, 0);
    plain_keys_ = CapsInBranch() || options.HasSlopes() ? 0 : clear_keys_;
    options.LoadSlopes(params.options, [&](int row) { return QueryOf(row).head; });
  }

  // The first channel of one of this lane's chunks of q and k. Operands in fp8 count in pairs. A
  // lane that streams an fp8 cache has two adjacent chunks, which one load brings.
  static constexpr int ChannelOf(int chunk, int group) {
    if (!kConfig.tile.streams || !kConfig.Converts())
      return (kGroups * chunk + group) * kRunChannels;
    return (2 * (chunk / 2 * kGroups + group) + chunk % 2) * kRunChannels;
  }

  // Zeros beyond the call's channels.
  LOCKSTEP_DEVICE Words<kChunkBytes> ReadQuery(const char* vector, int channel, bool widens) const {
    using Chunk = Words<kChunkBytes>;
    const int held =
        kConfig.MayPad() ? Min(channel, params_.options.qk_dim - kRunChannels) : channel;
    const Chunk chunk =
        widens ? WidenAnyE4m3<kConfig.type, kRunChannels>(
                     ReadRegisters<kRunChannels>(vector + held), params_.options.q_type)
               : ReadGlobal<Chunk>(vector + 2 * held);
    return held == channel ? chunk : Chunk{};
  }
  LOCKSTEP_DEVICE bool WidensQueries() const {
    return (kConfig.HasRareOptions() || kConfig.Widens(KvSide::kKeys)) &&
           params_.options.q_type != kConfig.type;
  }

  // Which of the kConfig.Shares() of the channels it has.
  LOCKSTEP_DEVICE int Share() const { return kConfig.IsLatent() ? work_.wave : 0; }

  // A wave may be done before its workgroup, and then only helps to load.
  LOCKSTEP_DEVICE int Iterations() const { return iterations_; }

  LOCKSTEP_DEVICE void LoadQueries() {
    const auto load = [&](bool widens) {
      Unroll<kRows>([&](int row) {
        const char* query = QueryOf(row).In(params_.q, work_);
        const int first = Share() * (kConfig.QueryBytes() / 2) + ChannelOf(0, Group());
        Unroll<kChunks>([&](int chunk) {
          queries[row][chunk] = ReadQuery(query, first + ChannelOf(chunk, 0), widens);
        });
      });
      SchedBarrier();
    };
    WidensQueries() ? load(true) : load(false);
    if constexpr (kConfig.HasRareOptions()) {
      if (params_.options.rope) Unroll<kRows>([&](int row) { RotateQuery(row); });
    }
  }

  // What each pair of scores takes first, in order, unless the kernel takes its row maxes late.
  LOCKSTEP_DEVICE void TakePair(int parity, int pair, bool may_overflow = true) {
    if (kConfig.tile.caps) options.Cap(scores[parity], pair, may_overflow && kScoresMayOverflow);
    softmax.UpdateRowMax(scores[parity], pair);
  }
  LOCKSTEP_DEVICE void TakePairs(int parity, bool may_overflow = true) {
    Unroll<Softmax::kPairs>([&](int pair) { TakePair(parity, pair, may_overflow); });
  }

  // Makes the next block's scores ready for Exp(). Only a block on the edge of the mask pays for
  // it.
  LOCKSTEP_DEVICE void MaskAndRescale(int parity, bool may_overflow = true) {
    Scores& block = scores[parity];
    if (kConfig.MakesLogits())
      Unroll<kRows>([&](int row) { MakeLogits(block, row, may_overflow); });
    const unsigned into_clear = key_ - first_clear_key_;
    if (into_clear >= plain_keys_) [[unlikely]] {
      if constexpr (kConfig.HasScoreOptions()) ApplyScoreOptions(block, may_overflow);
      if (into_clear >= clear_keys_) Unroll<kRows>([&](int row) { Mask(block, row); });
      if constexpr (!kConfig.TakesMaxLate()) UpdateRowMaxes(parity);
    }
    if constexpr (kConfig.TakesMaxLate()) UpdateRowMaxes(parity);
    softmax.Rescale(block, acc_o);
    key_ += kBlockKeys;
  }

  // Stores the rows that are safely finite, and gives a bit for each of this lane's others.
  // Order maps a lane's output to channels: run r is the 8 channels from Order::Channel(r, group)
  // on, and its channel i is value Order::Value(r, i) of the row.
  template <typename Order>
  [[nodiscard]] LOCKSTEP_DEVICE unsigned StoreFiniteRows() const {
    // The squared length of a row is the cheapest bound on its elements that also shows a NaN.
    constexpr float kLimit = kConfig.type == DataType::kF16 ? kLargestF16 * kLargestF16 : kInfinity;
    const AttentionResult result = ResultOf(KernelArgument<AttentionParams>(), work_);
    float sinks[kRows];
    Unroll<kRows>([&](int row) { sinks[row] = SinkOf(result, row); });
    unsigned left = 0;
    Unroll<kRows>([&](int row) {
      const float row_sum = softmax.RowSum(row);
      const float squares = SumOfLanes<Chip, kLayout>(acc_o.SumOfSquares(row));
      if (RowOf(row) >= work_.end_row) return;
      const Normalisation by = Normalise(result, row, row_sum, sinks[row]);
      const bool fits = squares * by.factor * by.factor < kLimit;
      // NOLINTNEXTLINE(readability-inconsistent-ifelse-braces): the attribute hides the braces.
      if (fits && !LostItsKeys(row, row_sum)) [[likely]] {
        if (Share() == 0) StoreLse(result, row, by);
        if (result.type == kConfig.type) {
          StoreRow<Order, 2>(result, row, by.factor);
        } else if (!kConfig.IsPrefill() || result.type == DataType::kF32) {
          StoreRow<Order, 4>(result, row, by.factor);
        } else {
          StoreRow<Order, 1>(result, row, by.factor);
        }
      } else {
        left |= 1U << row;
      }
    });
    return left;
  }

  // Scores that overflow to minus infinity look like a mask. Those of f16 cannot.
  LOCKSTEP_DEVICE bool LostItsKeys(int row, float row_sum) const {
    if (kConfig.type == DataType::kF16 || row_sum != 0) [[likely]]
      return false;
    const KeyRange seen = work_.SeenBy(KernelArgument<AttentionParams>(), ValidRowOf(row));
    return Max(seen.begin, work_.keys.begin) < Min(seen.end, work_.keys.end);
  }

  struct Normalisation {
    float factor;
    float lse;     // In log2 units, and without the offset.
    float offset;  // What the options took from the logits.
  };

  LOCKSTEP_DEVICE bool HasSink(const AttentionResult& result) const {
    return kConfig.IsPrefill() && result.sinks != nullptr && work_.part == 0;
  }
  LOCKSTEP_DEVICE float SinkOf(const AttentionResult& result, int row) const {
    return HasSink(result) ? ReadEntry(result.sinks, QueryOf(row).head) : 0;
  }

  LOCKSTEP_DEVICE Normalisation Normalise(const AttentionResult& result, int row, float row_sum,
                                          float sink) const {
    const float offset = kConfig.HasRareOptions()
                             ? RowOptions(params_, work_, QueryOf(row)).LogitOffset()
                             : options.Offset();
    float row_max = softmax.MaxLogit(row);
    float factor = result.output_scale;
    if (HasSink(result)) {
      sink = sink * kLog2OfE - offset;
      const float new_max = MaxOf(MaxOf(row_max, sink), -__FLT_MAX__);
      const float rescale = Exp2(row_max - new_max);
      factor *= rescale;
      row_sum = __builtin_fmaf(row_sum, rescale, Exp2(sink - new_max));
      KeepSourceUntil(row_sum, row_max - new_max);
      KeepSourceUntil(row_sum, sink - new_max);
      row_max = new_max;
    }
    // Chip::Narrow() keeps only a NaN whose payload is plain.
    factor = row_sum > 0 ? factor * Reciprocal(row_sum) : row_sum == 0 ? 0 : __builtin_nanf("");
    return {factor, row_max + Log2(row_sum), offset};
  }

  LOCKSTEP_DEVICE void StoreLse(const AttentionResult& result, int row, Normalisation by) const {
    if (result.lse.data == nullptr || Group() != 0) return;
    char* const first = QueryOf(row).In(result.lse, work_);
    const bool apart = kConfig.HasRareOptions() && result.offset_distance != 0;
    WriteGlobal(first + work_.part * result.lse.page_or_part,
                (apart ? by.lse : by.lse + by.offset) * result.lse_scale);
    if (apart && work_.part == 0) WriteGlobal(first + result.offset_distance, by.offset);
  }

  LOCKSTEP_DEVICE char* OutputOf(const AttentionResult& result, int row) const {
    return QueryOf(row).In(result.o, work_) + work_.part * result.o.page_or_part;
  }

  static LOCKSTEP_DEVICE int Lane() { return FreshLaneId<kLayout.wave_size>(); }
  static LOCKSTEP_DEVICE int Group() { return kLayout.Group(Lane()); }
  LOCKSTEP_DEVICE Query QueryOf(int row) const {
    return Query::OfRow(params_, work_, ValidRowOf(row));
  }

 private:
  // Only the device knows whether its scales are plain. A negative one must not pass unnoticed.
  static LOCKSTEP_DEVICE float PlainScale(const AttentionParams& params,
                                          const AttentionWork& work) {
    if (!params.has_device_scales) return params.logit_scale;
    return UniformFloat(work.logit_scale >= 0 ? MaxOf(work.logit_scale, kLeastPlainScale)
                                              : __builtin_nanf(""));
  }

  LOCKSTEP_DEVICE int RowOf(int row) const {
    return first_row_ + row * kLayout.extent + kLayout.Index(Lane());
  }
  // Spare rows repeat the last, and are not stored.
  LOCKSTEP_DEVICE int ValidRowOf(int row) const { return Min(RowOf(row), work_.end_row - 1); }

  // Score i of this lane is that of key LaneKey() + KeyOf(i).
  LOCKSTEP_DEVICE int LaneKey() const { return key_ + kLayout.ResultRow(Lane(), 0); }
  static constexpr int KeyOf(int i) { return kLayout.ResultRow(0, i); }

  LOCKSTEP_DEVICE void RotateQuery(int row) {
    const int position = RowOptions(params_, work_, QueryOf(row)).Position();
    Unroll<kChunks / 2>([&](int chunk) {
      Rotate<kConfig.type>(position, ChannelOf(chunk, Group()), queries[row][chunk],
                           queries[row][chunk + kChunks / 2]);
    });
  }

  LOCKSTEP_DEVICE void MakeLogits(Scores& block, int row, bool may_overflow) const {
    block.Update(row, [&](float score, int) { return score * work_.logit_scale; });
    if constexpr (kConfig.HasRareOptions()) {
      RowOptions(params_, work_, QueryOf(row))
          .Apply(block, row, LaneKey(), [](int i) { return KeyOf(i); }, may_overflow);
    }
  }

  LOCKSTEP_DEVICE void UpdateRowMaxes(int parity) {
    Unroll<Softmax::kPairs>([&](int pair) { softmax.UpdateRowMax(scores[parity], pair); });
  }

  LOCKSTEP_DEVICE bool CapsInBranch() const { return !kConfig.tile.caps && options.HasCap(); }

  LOCKSTEP_DEVICE void ApplyScoreOptions(Scores& block, bool may_overflow) const {
    if (CapsInBranch()) {
      Unroll<Softmax::kPairs>(
          [&](int pair) { options.Cap(block, pair, may_overflow && kScoresMayOverflow); });
    }
    if (!options.HasSlopes()) return;
    Unroll<kRows>([&](int row) {
      options.AddSlope(block, row, LaneKey() - work_.Diagonal(QueryOf(row).token),
                       [](int i) { return KeyOf(i); });
    });
  }

  LOCKSTEP_DEVICE void Mask(Scores& block, int row) const {
    const KeyRange seen = work_.SeenBy(params_, ValidRowOf(row));
    const int first = LaneKey();
    const auto below = [&](int key) { return (1U << Min(Max(key - first, 0), 31)) - 1; };
    const auto bits = static_cast<int>(below(seen.end) & ~below(seen.begin));
    // A compare and a select would take a third instruction between them.
    block.Update(row, [&](float score, int i) {
      const uint32_t keep = __builtin_amdgcn_sbfe(bits, KeyOf(i), 1);
      return BitCast<float>((BitCast<uint32_t>(score) & keep) |
                            (BitCast<uint32_t>(-kInfinity) & ~keep));
    });
  }

  template <typename Order, int kElementBytes>
  LOCKSTEP_DEVICE void StoreRow(const AttentionResult& result, int row, float factor) const {
    const int first = Share() * kChannels + Order::Channel(0, Group());
    // Or the products would be shared by the forms of the output, and all be kept at once.
    factor = BitCast<float>(PinnedPerLane(BitCast<int>(factor)));
    char* const vector = OutputOf(result, row) + first * kElementBytes;
    Unroll<kChannels / kGroups / kRunChannels>([&](int run) {
      if (kConfig.MayPad() && first + Order::Channel(run, 0) >= params_.options.v_dim) return;
      Vector<float, kRunChannels> values;
      Unroll<kRunChannels>([&](int i) {
        const float product = acc_o.Get(row, Order::Value(run, i)) * factor;
        // It is rounded to f32 first, as on the careful path.
        values[i] =
            kConfig.type == DataType::kF16 && kElementBytes == 2 ? Opaque(product) : product;
      });
      WriteGlobal(vector + Order::Channel(run, 0) * kElementBytes,
                  Narrowed<kElementBytes>(values, result.type));
    });
  }

  template <int kElementBytes>
  static LOCKSTEP_DEVICE auto Narrowed(Vector<float, kRunChannels> values, DataType type) {
    Words<kRunChannels * kElementBytes> words;
    if constexpr (kElementBytes == 4) {
      words = BitCast<decltype(words)>(values);
    } else if constexpr (kElementBytes == 2) {
      Unroll<4>([&](int i) { words[i] = Chip::Narrow(values[2 * i], values[2 * i + 1]); });
    } else if constexpr (kConfig.IsGeneral()) {
      words = NarrowToAnyE4m3<kRunChannels>(values, type);
    } else {
      words = {NarrowToChipFp8<Chip::kFp8>(values.lo), NarrowToChipFp8<Chip::kFp8>(values.hi)};
    }
    return words;
  }

  const AttentionParams& params_;
  const AttentionWork& work_;
  int first_row_;
  int key_;  // The first of the next block.
  int iterations_;
  // Every row sees all of a block that starts at one of these keys.
  int first_clear_key_;
  unsigned clear_keys_;
  unsigned plain_keys_;  // The same, but 0 if options change the scores.
};

}  // namespace lockstep
