// The rows of one wave: their queries, scores, mask and output.
//
// Both products are transposed, S' = K Q' and O' = V' P', so that a lane holds part of one row of
// each matrix tile, and its rounded P is already an operand of the second product.
#pragma once

#include <cstdint>

#include "common/data_type.h"
#include "common/device/builtins.h"
#include "common/device/layout.h"
#include "common/ops/attention/config.h"
#include "common/ops/attention/kernel/online_softmax.h"
#include "common/ops/attention/kernel/options.h"
#include "common/ops/attention/kernel/work.h"

namespace lockstep {

// Matrix is the chip's instruction, and Chip is as for OnlineSoftmax. The careful path takes fewer
// rows and channels at a time.
template <AttentionConfig kConfig, typename Mma, typename Chip,
          int kWaveRows = kConfig.tile.wave_rows, int kChannels = kConfig.v_dim>
class AttentionWave {
  static constexpr FragmentLayout kLayout = Mma::kLayout;
  static_assert(kLayout.Groups() * kLaneScores == kBlockKeys);

 public:
  static constexpr int kRows = kWaveRows / kLayout.extent;  // Of each lane.
  static constexpr int kChunks = kConfig.qk_dim / 16;
  static constexpr int kRunChannels = 8;
  using Softmax = OnlineSoftmax<Chip, kRows>;
  using Scores = RowAccumulators<typename Mma::Accumulator, kRows, kLaneScores>;

  // The two lanes of a row hold alternate chunks.
  Words<kChunkBytes> queries[kRows][kChunks];
  // One block's scores become P while the next one's are computed.
  Scores scores[2];
  RowAccumulators<typename Mma::Accumulator, kRows, kChannels / 2> acc_o = {};
  Softmax softmax;

  LOCKSTEP_DEVICE AttentionWave(const AttentionParams& params, const AttentionWork& work,
                                int skipped_rows = 0)
      : softmax(kConfig.IsGeneral() ? 1 : params.logit_scale),
        params_(params),
        work_(work),
        first_row_(work.first_row + work.wave * kConfig.tile.wave_rows + skipped_rows),
        key_(work.FirstBlockKey()) {
    const KeyRange first = work.SeenBy(params, first_row_);
    const KeyRange last = work.SeenBy(params, Min(first_row_ + kWaveRows, work.end_row) - 1);
    iterations_ = first_row_ < work.end_row ? work.IterationsUpTo(last.end) : 0;
    first_clear_key_ = last.begin;
    clear_keys_ = Max(first.end - kBlockKeys + 1 - last.begin, 0);
  }

  // A wave may be done before its workgroup, and then only helps to load.
  LOCKSTEP_DEVICE int Iterations() const { return iterations_; }

  LOCKSTEP_DEVICE void LoadQueries() {
    Unroll<kRows>([&](int row) {
      const char* query = QueryOf(row).In(params_.q, work_) + Group() * kChunkBytes;
      Unroll<kChunks>([&](int chunk) {
        queries[row][chunk] = ReadGlobal<Words<kChunkBytes>>(query + chunk * 2 * kChunkBytes);
      });
    });
    if constexpr (kConfig.HasOptions()) {
      if (params_.options.rope) Unroll<kRows>([&](int row) { RotateQuery(row); });
    }
  }

  LOCKSTEP_DEVICE void UpdateRowMaxes(int parity) {
    Unroll<Softmax::kPairs>([&](int pair) { softmax.UpdateRowMax(scores[parity], pair); });
  }

  // Makes the next block's scores ready for Exp(). Their row maxes must have been updated,
  // unless the kernel is a general one. Only a block on the edge of the mask pays for it.
  LOCKSTEP_DEVICE void MaskAndRescale(int parity, bool may_overflow = true) {
    Scores& block = scores[parity];
    if constexpr (kConfig.IsGeneral())
      Unroll<kRows>([&](int row) { MakeLogits(block, row, may_overflow); });
    if (static_cast<unsigned>(key_ - first_clear_key_) >= clear_keys_) [[unlikely]] {
      Unroll<kRows>([&](int row) { Mask(block, row); });
      if constexpr (!kConfig.IsGeneral()) UpdateRowMaxes(parity);
    }
    if constexpr (kConfig.IsGeneral()) UpdateRowMaxes(parity);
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
    const AttentionResult result = KernelArgument<AttentionParams>().result;
    unsigned left = 0;
    Unroll<kRows>([&](int row) {
      const float row_sum = softmax.RowSum(row);
      const Vector<float, 2> squares = Chip::BothLanes(acc_o.SumOfSquares(row));
      if (RowOf(row) >= work_.end_row) return;
      const Normalisation by = Normalise(result, row, row_sum);
      const bool fits = (squares[0] + squares[1]) * by.factor * by.factor < kLimit;
      // NOLINTNEXTLINE(readability-inconsistent-ifelse-braces): the attribute hides the braces.
      if (fits && !LostItsKeys(row, row_sum)) [[likely]] {
        StoreLse(result, row, by);
        char* const vector = OutputOf(result, row);
        result.type == DataType::kF32 ? StoreRow<Order, 4>(row, by.factor, vector)
                                      : StoreRow<Order, 2>(row, by.factor, vector);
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
    float offset;  // What RowOptions took from the logits.
  };

  LOCKSTEP_DEVICE Normalisation Normalise(const AttentionResult& result, int row,
                                          float row_sum) const {
    const Query query = QueryOf(row);
    float offset = 0;
    if constexpr (kConfig.HasOptions()) offset = RowOptions(params_, work_, query).LogitOffset();
    float row_max = softmax.MaxLogit(row);
    float factor = result.output_scale;
    if (result.sinks != nullptr && work_.part == 0) {
      const float sink = ReadEntry(result.sinks, query.head) * kLog2OfE - offset;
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
    const bool apart = kConfig.HasOptions() && result.offsets_apart;
    WriteGlobal(first + work_.part * result.lse.page_or_part,
                (apart ? by.lse : by.lse + by.offset) * result.lse_scale);
    if (apart && work_.part == 0)
      WriteGlobal(first + KernelArgument<AttentionParams>().parts.value * result.lse.page_or_part,
                  by.offset);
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
      Rotate<kConfig.type>(position, (2 * chunk + Group()) * kRunChannels, queries[row][chunk],
                           queries[row][chunk + kChunks / 2]);
    });
  }

  LOCKSTEP_DEVICE void MakeLogits(Scores& block, int row, bool may_overflow) const {
    block.Update(row, [&](float score, int) { return score * params_.logit_scale; });
    if constexpr (kConfig.HasOptions()) {
      RowOptions(params_, work_, QueryOf(row))
          .Apply(block, row, LaneKey(), [](int i) { return KeyOf(i); }, may_overflow);
    }
  }

  LOCKSTEP_DEVICE void Mask(Scores& block, int row) const {
    const KeyRange seen = work_.SeenBy(params_, ValidRowOf(row));
    const unsigned count = Max(seen.end - seen.begin, 0);
    const unsigned first = LaneKey() - seen.begin;
    block.Update(row,
                 [&](float score, int i) { return first + KeyOf(i) < count ? score : -kInfinity; });
  }

  template <typename Order, int kElementBytes>
  LOCKSTEP_DEVICE void StoreRow(int row, float factor, char* vector) const {
    vector += Order::Channel(0, Group()) * kElementBytes;
    Unroll<kChannels / 2 / kRunChannels>([&](int run) {
      const auto value = [&](int i) {
        const float product = acc_o.Get(row, Order::Value(run, i)) * factor;
        // It is rounded to f32 first, as on the careful path.
        return kConfig.type == DataType::kF16 && kElementBytes == 2 ? Opaque(product) : product;
      };
      Words<kRunChannels * kElementBytes> words;
      Unroll<sizeof(words) / 4>([&](int i) {
        words[i] = kElementBytes == 4 ? BitCast<uint32_t>(value(i))
                                      : Chip::Narrow(value(2 * i), value(2 * i + 1));
      });
      WriteGlobal(vector + Order::Channel(run, 0) * kElementBytes, words);
    });
  }

  const AttentionParams& params_;
  const AttentionWork& work_;
  int first_row_;
  int key_;  // The first of the next block.
  int iterations_;
  // Every row sees all of a block that starts at one of these keys.
  int first_clear_key_;
  unsigned clear_keys_;
};

}  // namespace lockstep
