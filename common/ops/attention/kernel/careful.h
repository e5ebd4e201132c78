// The careful path, on which a wave computes again the rows that did not come out finite.
//
// A main loop gives an unseen key a P of 0, which does not hide a NaN in its value. And its
// accumulators, or a rotated f16, can overflow although the result fits. This path runs the same
// matrix instructions and softmax straight from global memory, in up to two passes:
//   1. Values that are not finite count as 0, and are then added to the rows that see them. So a
//      row gets the bits that it would have had if its unseen keys were finite.
//   2. For what is still not finite, q, k and P shrink by powers of two.
// It needs no LDS and no other wave, and takes few rows and channels at a time to keep its code
// short.
#pragma once

#include <cstdint>

#include "common/data_type.h"
#include "common/device/builtins.h"
#include "common/device/layout.h"
#include "common/device/number_formats.h"
#include "common/ops/attention/config.h"
#include "common/ops/attention/kernel/kv_rows.h"
#include "common/ops/attention/kernel/online_softmax.h"
#include "common/ops/attention/kernel/options.h"
#include "common/ops/attention/kernel/staged_rows.h"
#include "common/ops/attention/kernel/wave.h"
#include "common/ops/attention/kernel/work.h"

namespace lockstep {

inline constexpr int kCarefulChannels = 64;

// A bit for each of a lane's share of them.
constexpr uint32_t AllOutputs(FragmentLayout layout) {
  return ~0U >> (32 - kCarefulChannels / layout.Groups());
}

template <DataType kType, typename Pairs>
LOCKSTEP_DEVICE Pairs ScaledPairs(Pairs pairs, float factor) {
  Unroll<sizeof(Pairs) / 4>([&](int i) {
    const Vector<float, 2> values = WidenPair<kType>(pairs[i]) * factor;
    pairs[i] = NarrowPair<kType>(values[0], values[1]);
  });
  return pairs;
}

// As many matrix instructions as the operands fill.
template <typename Mma, typename Operands>
LOCKSTEP_DEVICE void MultiplyAll(Operands a, Operands b, typename Mma::Accumulator& acc) {
  constexpr int kBytes = Mma::kOperandBytes;
  Unroll<sizeof(Operands) / kBytes>(
      [&](int i) { acc = Mma::Multiply(Part<kBytes>(a, i), Part<kBytes>(b, i), acc); });
}

// One block of K or V where it lies. Keys that no row sees repeat the nearest that one does.
template <AttentionConfig kConfig, typename Chip, int kWaveSize>
class BlockInMemory {
 public:
  LOCKSTEP_DEVICE BlockInMemory(const AttentionParams& params, const AttentionWork& work,
                                KvSide side, int first_key)
      : type_(params.options.kv_type),
        dim_(params.options.qk_dim),
        widens_(kConfig.HasRareOptions() ? type_ != kConfig.type : kConfig.Widens(side)) {
    const int lane_key = first_key + FreshLaneId<kWaveSize>() % kBlockKeys;
    const int key = Max(Min(lane_key, work.keys.end - 1), work.keys.begin);
    const unsigned slot = params.page_size.Remainder(key);
    const unsigned page =
        params.IsPaged()
            ? ReadEntry(params.page_indices, work.kv_begin + params.page_size.Quotient(key))
            : 0;
    const HeadsParams& heads = HeadsOf(params, side);
    rows_ = BitCast<Vector<int, 2>>(PageZero(params, work, side) +
                                    (page * heads.page_or_part + slot * heads.token));
  }

  LOCKSTEP_DEVICE bool Widens() const { return widens_; }

  // All lanes must be active.
  LOCKSTEP_DEVICE const char* Row(int key) const {
    return BitCast<const char*>(Vector<int, 2>{__builtin_amdgcn_ds_bpermute(key * 4, rows_[0]),
                                               __builtin_amdgcn_ds_bpermute(key * 4, rows_[1])});
  }

  // Fills each of `runs` with the channels from channel_of(i) on of row_of(i), as operands.
  template <typename Run, int kRuns, typename RowOf, typename ChannelOf>
  LOCKSTEP_DEVICE void Read(Run (&runs)[kRuns], const RowOf& row_of,
                            const ChannelOf& channel_of) const {
    constexpr int kChannels = sizeof(Run) / 2;
    const auto held = [&](int i) {
      return kConfig.MayPad() ? Min(channel_of(i), dim_ - kChannels) : channel_of(i);
    };
    if (!widens_) {
      Unroll<kRuns>([&](int i) { runs[i] = ReadGlobal<Run>(row_of(i) + 2 * held(i)); });
      return;
    }
    Unroll<kRuns>([&](int i) {
      runs[i] = WidenCodes<kConfig, Chip, kChannels>(ReadRegisters<kChannels>(row_of(i) + held(i)),
                                                     type_);
    });
  }

 private:
  DataType type_;
  int dim_;
  bool widens_;
  Vector<int, 2> rows_;  // Lane i has key i's.
};

// One pass over the keys, for a matrix instruction's rows and kCarefulChannels of their output.
template <AttentionConfig kConfig, typename Mma, typename Chip>
class CarefulPass {
  static constexpr FragmentLayout kLayout = Mma::kLayout;
  static constexpr DataType kType = kConfig.type;
  using Wave = AttentionWave<kConfig, Mma, Chip, kLayout.extent, kCarefulChannels>;
  using Block = BlockInMemory<kConfig, Chip, kLayout.wave_size>;
  static constexpr int kLaneScores = Wave::kLaneScores;
  static constexpr int kKeyTiles = kBlockKeys / kLayout.extent;
  static constexpr int kValueTiles = kCarefulChannels / kLayout.extent;
  static constexpr int kSliceChunks = CeilDiv(Wave::QkMma::kOperandBytes, kChunkBytes);
  static constexpr int kTileRegisters = kLayout.ResultRegisters();
  using Chunk = Words<kChunkBytes>;
  // A lane reads adjacent channels of V, and gives one to each tile.
  using ValueRun = Words<2 * kValueTiles>;

  // A rotation stretches a channel by less than 2. bf16 leaves room for the partial sums of QK,
  // and for 2^28 keys with a P of 256.
  static constexpr float kOperandShrink = kType == DataType::kF16 ? 0.5F : 0x1p-5F;
  static constexpr float kProbShrink = kType == DataType::kF16 ? 1 : 0x1p-40F;
  static constexpr bool kCanOverflow = kType == DataType::kBf16 || kConfig.HasRareOptions();

 public:
  LOCKSTEP_DEVICE CarefulPass(const AttentionParams& params, const AttentionWork& work,
                              int row_tile, int first_channel, bool shrinks)
      : wave_(params, work, row_tile * kLayout.extent),
        params_(params),
        work_(work),
        first_channel_(first_channel),
        shrinks_(kCanOverflow && shrinks) {}

  // Only the rows of lanes that are `wanted` get a meaningful result.
  LOCKSTEP_DEVICE void Run(bool wanted) {
    const int end = work_.FirstBlockKey() + wave_.Iterations() * kIterationKeys;
#pragma nounroll
    for (int first_key = work_.FirstBlockKey(); first_key < end; first_key += kBlockKeys) {
      Score(first_key);
      if constexpr (!kConfig.TakesMaxLate()) wave_.TakePairs(0, !shrinks_);
      wave_.MaskAndRescale(0, !shrinks_);
      const uint32_t seen = SeenKeys();
      if (!Chip::Any(wanted && seen != 0)) continue;
      Unroll<Wave::Softmax::kExpOps>([&](int i) { wave_.softmax.Exp(wave_.scores[0], i); });
      Unroll<Wave::Softmax::kPairs>([&](int pair) { wave_.softmax.UpdateRowSum(pair); });
      // A row whose query or keys hold a NaN is decided, and should not cost the other blocks.
      const bool is_decided = __builtin_isnan(wave_.softmax.RowSum(0));
      if (!Chip::Any(wanted && !is_decided)) break;
      const Block values(params_, work_, KvSide::kValues, first_key);
      if (AddFiniteValues(values)) AddOtherValues(values, seen);
    }
  }

  // `wanted` has a bit for each of this lane's outputs. Stores those that are finite or can get no
  // better, and gives the others. So a small value beside a huge one keeps its accuracy.
  [[nodiscard]] LOCKSTEP_DEVICE uint32_t Store(uint32_t wanted) {
    const AttentionResult result = ResultOf(params_, work_);
    const float row_sum = wave_.softmax.RowSum(0);
    if (!shrinks_ && wave_.LostItsKeys(0, row_sum)) return wanted;
    const auto by = wave_.Normalise(result, 0, row_sum, wave_.SinkOf(result, 0));
    // If any output fitted before, so did the LSE.
    if (wanted == AllOutputs(kLayout) && first_channel_ == 0) wave_.StoreLse(result, 0, by);
    const float factor = shrinks_ ? by.factor / kProbShrink : by.factor;
    char* const vector = wave_.OutputOf(result, 0);
    auto& acc = wave_.acc_o;
#pragma nounroll
    for (int i = 0; i < kValueTiles * kTileRegisters; ++i) {
      const float value = result.saturation.Product(acc.Get(0, 0), factor);
      // Registers take no index, so they move up instead.
      acc.Update(0, [&](float old, int at) {
        return at + 1 < kValueTiles * kTileRegisters ? acc.Get(0, at + 1) : old;
      });
      const bool fits = __builtin_fabsf(value) <= result.saturation.largest;
      if ((wanted >> i & 1) == 0 || (kCanOverflow && !shrinks_ && !fits)) continue;
      wanted ^= 1U << i;
      const int channel = FirstChannelOf(Wave::Lane(), i % kTileRegisters) + i / kTileRegisters;
      if (kConfig.MayPad() && channel >= params_.options.v_dim) continue;
      if (result.type == kType) {
        WriteGlobal<uint16_t>(vector + channel * 2, NarrowPair<kType>(value, value));
      } else if (!kConfig.IsPrefill() || result.type == DataType::kF32) {
        WriteGlobal(vector + channel * 4, value);
      } else {
        WriteGlobal(vector + channel, E4m3FromFloat(result.type, value));
      }
    }
    return wanted;
  }

 private:
  LOCKSTEP_DEVICE void Score(int first_key) {
    if constexpr (kConfig.Shares() == 1) {
      ScoreShare(first_key, 0);
    } else {
      // In the order of kernel/latent.h.
      auto& scores = wave_.scores[0];
      typename Wave::Scores before = {};
      typename Wave::Scores total = {};
#pragma nounroll
      for (int share = 0; share < kConfig.Shares(); ++share) {
        ScoreShare(first_key, share * (kConfig.QueryBytes() / 2));
        if (share % 2 == 1)
          total.Update(
              0, [&](float sum, int i) { return sum + (before.Get(0, i) + scores.Get(0, i)); });
        before = scores;
      }
      scores = total;
    }
    if (ShrinksOperands()) wave_.scores[0].Scale(0, 1 / (kOperandShrink * kOperandShrink));
  }

  // Products of fp8 cannot overflow.
  LOCKSTEP_DEVICE bool ShrinksOperands() const { return kConfig.qk_type == kType && shrinks_; }

  LOCKSTEP_DEVICE void ScoreShare(int first_key, int first_channel) {
    const Block keys(params_, work_, KvSide::kKeys, first_key);
    const char* const query = wave_.QueryOf(0).In(params_.q, work_);
    const char* rows[kKeyTiles];
    Unroll<kKeyTiles>([&](int tile) { rows[tile] = keys.Row(KeyOfTile(tile)); });
    wave_.scores[0] = {};
    constexpr int kSlices = Wave::kChunks / kSliceChunks;
    const bool rope = kConfig.HasRareOptions() && params_.options.rope;
    if (!ShrinksOperands() && !rope && !keys.Widens() && !IsBeyondDim(kConfig.qk_dim - 1)) {
      Unroll<kSlices>([&](int slice) {
        MultiplyKeys(
            first_channel, slice,
            [&](int channel) { return ReadGlobal<Chunk>(query + 2 * channel); },
            [&](int tile, int channel) { return ReadGlobal<Chunk>(rows[tile] + 2 * channel); });
      });
      return;
    }
    const int position = rope ? RowOptions(params_, work_, wave_.QueryOf(0)).Position() : 0;
    const int first_position = rope ? KeyPosition(work_, first_key) : 0;
#pragma nounroll
    for (int slice = 0; slice < kSlices; ++slice) {
      const auto query_chunk = [&](int channel) {
        Chunk halves[2];
        Unroll<2>([&](int i) {
          halves[i] = wave_.ReadQuery(query, InHalf(i, channel), wave_.WidensQueries());
        });
        return Prepared(halves, channel, position);
      };
      const auto key_chunk = [&](int tile, int channel) {
        Chunk halves[2];
        keys.Read(
            halves, [&](int) { return rows[tile]; }, [&](int i) { return InHalf(i, channel); });
        return IsBeyondDim(channel) ? Chunk{}
                                    : Prepared(halves, channel, first_position + KeyOfTile(tile));
      };
      MultiplyKeys(first_channel, slice, query_chunk, key_chunk);
    }
  }

  LOCKSTEP_DEVICE bool IsBeyondDim(int channel) const {
    return kConfig.MayPad() && channel >= params_.options.qk_dim;
  }

  static LOCKSTEP_DEVICE int KeyOfTile(int tile) {
    return tile * kLayout.extent + kLayout.Index(Wave::Lane());
  }

  // RoPE pairs each channel with one in the other half. Without it, the channel stands for both.
  static LOCKSTEP_DEVICE int InHalf(int half, int channel) {
    constexpr int kHalf = kConfig.qk_dim / 2;
    return kConfig.HasRareOptions() ? half * kHalf + channel % kHalf : channel;
  }

  // The chunk of q or k that starts at that channel, shrunk and rotated.
  LOCKSTEP_DEVICE Chunk Prepared(Chunk (&halves)[2], int channel, int position) const {
    for (Chunk& half : halves) half = ScaledPairs<kType>(half, shrinks_ ? kOperandShrink : 1);
    if constexpr (kConfig.HasRareOptions()) {
      if (params_.options.rope)
        Rotate<kType>(position, InHalf(0, channel), halves[0], halves[1], !shrinks_);
    }
    return channel == InHalf(0, channel) ? halves[0] : halves[1];
  }

  template <typename Queries, typename Keys>
  LOCKSTEP_DEVICE void MultiplyKeys(int first_channel, int slice, const Queries& query_chunk,
                                    const Keys& key_chunk) {
    Words<kSliceChunks * kChunkBytes> queries;
    Words<kSliceChunks * kChunkBytes> keys[kKeyTiles];
    Unroll<kSliceChunks>([&](int i) {
      const int channel = first_channel + Wave::ChannelOf(slice * kSliceChunks + i, Wave::Group());
      SetPart(queries, i, query_chunk(channel));
      Unroll<kKeyTiles>([&](int tile) { SetPart(keys[tile], i, key_chunk(tile, channel)); });
    });
    Unroll<kKeyTiles>([&](int tile) {
      MultiplyAll<typename Wave::QkMma>(keys[tile], queries, wave_.scores[0].tiles[0][tile]);
    });
  }

  // A bit for each key of the block that this lane's row sees.
  LOCKSTEP_DEVICE uint32_t SeenKeys() const {
    uint32_t seen = 0;
    Unroll<kLaneScores>([&](int i) {
      seen |= uint32_t{wave_.scores[0].Get(0, i) != -kInfinity} << kLayout.ResultRow(0, i);
    });
    seen <<= kLayout.ResultRow(Wave::Lane(), 0);
    return BitCast<uint32_t>(AcrossLanes<Chip, kLayout>(BitCast<float>(seen), [](float a, float b) {
      return BitCast<float>(BitCast<uint32_t>(a) | BitCast<uint32_t>(b));
    }));
  }

  // Says whether the block has other values too.
  LOCKSTEP_DEVICE bool AddFiniteValues(const Block& values) {
    constexpr uint32_t kExponents = kType == DataType::kF16 ? 0x7C007C00 : 0x7F807F80;
    constexpr uint32_t kSigns = 0x80008000;
    const int lane = Wave::Lane();
    ValueRun rows[kLaneScores];
    values.Read(
        rows, [&](int i) { return values.Row(kLayout.ResultRow(lane, i)); },
        [&](int) { return first_channel_ + kLayout.Index(lane) * kValueTiles; });
    Words<2 * kLaneScores> probs = wave_.softmax.template Probs<2 * kLaneScores>(0);
    if (kProbShrink != 1 && shrinks_) probs = ScaledPairs<kType>(probs, kProbShrink);
    uint32_t any = 0;
    Unroll<kValueTiles>([&](int tile) {
      Words<2 * kLaneScores> column = ChannelOfRows(rows, tile);
      Unroll<kLaneScores / 2>([&](int i) {
        const uint32_t pair = column[i];
        // Only an exponent of all ones carries into the sign.
        const uint32_t carries = ((pair & kExponents) + (kSigns - kExponents)) & kSigns;
        column[i] = pair & ~(carries - (carries >> 15));
        any |= carries;
      });
      MultiplyAll<Mma>(column, probs, wave_.acc_o.tiles[0][tile]);
    });
    return Chip::Any(any != 0);
  }

  LOCKSTEP_DEVICE void AddOtherValues(const Block& values, uint32_t seen) {
#pragma nounroll
    for (int key = 0; key < kBlockKeys; ++key) {
      const bool is_seen = (seen >> key & 1) != 0;
      if (!Chip::Any(is_seen)) continue;
      const char* const row = values.Row(key);
      ValueRun runs[kTileRegisters];
      const int lane = Wave::Lane();
      values.Read(runs, [&](int) { return row; }, [&](int i) { return FirstChannelOf(lane, i); });
      wave_.acc_o.Update(0, [&](float acc, int i) {
        const int tile = i / kTileRegisters;
        const float value = WidenPair<kType>(runs[i % kTileRegisters][tile / 2])[tile % 2];
        return is_seen && !__builtin_isfinite(value) ? acc + value : acc;
      });
    }
  }

  // The channel of that register of the first tile. Each further tile has the next.
  LOCKSTEP_DEVICE int FirstChannelOf(int lane, int reg) const {
    return first_channel_ + kLayout.ResultRow(lane, reg) * kValueTiles;
  }

  Wave wave_;
  const AttentionParams& params_;
  const AttentionWork& work_;
  int first_channel_;
  bool shrinks_;
};

// Ends a wave's work. Order is as for StoreFiniteRows().
template <typename Order, AttentionConfig kConfig, typename Mma, typename Chip>
LOCKSTEP_DEVICE void StoreOrRedo(const AttentionWave<kConfig, Mma, Chip>& wave,
                                 const AttentionWork& work) {
  const unsigned left = wave.template StoreFiniteRows<Order>();
  if (!Chip::Any(left != 0)) [[likely]]
    return;
  const auto& params = FreshKernelArgument<AttentionParams>();
  constexpr int kChannels = kConfig.v_dim / kConfig.Shares();
#pragma nounroll
  for (int row_tile = 0; row_tile < wave.kRows; ++row_tile) {
#pragma nounroll
    for (int channel = 0; channel < kChannels; channel += kCarefulChannels) {
      uint32_t wanted = (left >> row_tile & 1) != 0 ? AllOutputs(Mma::kLayout) : 0;
#pragma nounroll
      for (bool shrinks = false; Chip::Any(wanted != 0); shrinks = true) {
        CarefulPass<kConfig, Mma, Chip> pass(params, work, row_tile,
                                             wave.Share() * kChannels + channel, shrinks);
        pass.Run(wanted != 0);
        wanted = pass.Store(wanted);
      }
    }
  }
}

}  // namespace lockstep
