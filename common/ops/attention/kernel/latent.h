// Latent attention, whose keys are also its values. A tile's output would not fit one wave, so four
// waves have the same rows and each a quarter of the channels. They add up their shares of the
// scores through LDS, and each then takes the same softmax.
//
// A block passes through registers, where an fp8 cache is widened, into the one slot of LDS. So it
// is read from memory once, in whole lines and from pages of any size.
#pragma once

#include "common/device/builtins.h"
#include "common/device/layout.h"
#include "common/ops/attention/config.h"
#include "common/ops/attention/kernel/careful.h"
#include "common/ops/attention/kernel/find_work.h"
#include "common/ops/attention/kernel/staged_rows.h"
#include "common/ops/attention/kernel/wave.h"
#include "common/ops/attention/kernel/work.h"

namespace lockstep {

inline constexpr int kLatentWaves = 4;
inline constexpr int kLatentShare = kLatentValueDim / kLatentWaves;

// Values is how the chip reads a wave's share of a block as operands of PV:
//   kPitch                  of the rows in LDS, padded against bank conflicts
//   RowOf(key)              where a key lies in LDS; a permutation of its bits
//   kAlternatesRows         as in RowPlan
//   Values(address)         reads them, given the share's first channel in row 0
//   Operand(tile, index)    in the order of Probs()
//   Order                   as for StoreFiniteRows()
template <AttentionConfig kConfig, typename Mma, typename Chip, typename Values>
class LatentLoop {
  static constexpr FragmentLayout kLayout = Mma::kLayout;
  static constexpr int kBytes = Mma::kOperandBytes;
  static constexpr int kKeyTiles = kBlockKeys / kLayout.extent;
  static constexpr RowPlan kPlan = RowPlan::Of(kConfig, KvSide::kKeys, kLayout.wave_size, 8)
                                       .Alternating(Values::kAlternatesRows);
  using Wave = AttentionWave<kConfig, Mma, Chip>;
  using Softmax = Wave::Softmax;
  // Scores pass through LDS four at a time.
  static constexpr int kRowQuads = Wave::kLaneScores / 4;
  static constexpr int kQuads = Wave::kRows * kRowQuads;
  static constexpr int kQuadBytes = kLayout.wave_size * kChunkBytes;
  static_assert(kConfig.tile.waves == kLatentWaves && kConfig.StageBlocks() == 1);

 public:
  // The same bytes are in flight with either cache.
  static constexpr int kSets = 2 / SizeOf(kConfig.kv_type);

  LOCKSTEP_DEVICE LatentLoop(const AttentionParams& params, const AttentionWork& work, Wave& wave,
                             LdsAddress lds)
      : rows_(params, work), wave_(wave), lds_(lds) {}

  //   write block j, fetch a later one | barrier | QK, write scores, read V | barrier |
  //   add up scores | softmax | PV
  LOCKSTEP_DEVICE void Step(int set) {
    Refill(set);
    Chip::LdsBarrier();
    ScoreShare();
    const Values values(lds_ + wave_.Share() * 2 * kLatentShare);
    Chip::LdsBarrier();
    AddShares();
    wave_.MaskAndRescale(0);
    Unroll<Softmax::kExpOps>([&](int i) { wave_.softmax.Exp(wave_.scores[0], i); });
    Unroll<Softmax::kPairs>([&](int pair) { wave_.softmax.UpdateRowSum(pair); });
    constexpr int kOperands = 2 * Wave::kLaneScores / kBytes;
    Unroll<Wave::kRows * kOperands>([&](int i) {
      Unroll<kLatentShare / kLayout.extent>([&](int tile) {
        auto& acc_o = wave_.acc_o.tiles[i / kOperands][tile];
        acc_o = Mma::Multiply(values.Operand(tile, i % kOperands),
                              wave_.softmax.template Probs<kBytes>(i), acc_o);
      });
    });
  }

 private:
  static LOCKSTEP_DEVICE int Lane() { return LaneId<kLayout.wave_size>(); }
  LOCKSTEP_DEVICE LdsAddress At(int key, int channel) const {
    return lds_ + Values::RowOf(key) * Values::kPitch + 2 * channel;
  }

  LOCKSTEP_DEVICE void Refill(int set) {
    const LdsAddress first =
        At(wave_.Share() * kPlan.wave_keys + kPlan.Row(Lane(), 0), kPlan.Channel(Lane(), 0));
    const auto write = [&](int row, int piece, Words<kChunkBytes> operands) {
      WriteLds(first + Values::RowOf(row) * Values::kPitch + 2 * kPlan.Channel(0, piece), operands);
    };
    rows_.Advance();
    Unroll<Rows::kOps>([&](int op) {
      rows_.Fill(op, write, set);
      SchedBarrier();
    });
  }

  LOCKSTEP_DEVICE void ScoreShare() {
    constexpr int kShareChannels = kConfig.QueryBytes() / 2;
    const int first = wave_.Share() * kShareChannels + Wave::ChannelOf(0, kLayout.Group(Lane()));
    const LdsAddress key = At(kLayout.Index(Lane()), first);
    Words<kChunkBytes> keys[kKeyTiles][Wave::kChunks];
    Unroll<Wave::kChunks * kKeyTiles>([&](int i) {
      int channel = Wave::ChannelOf(i / kKeyTiles, 0);
      // Where the last share is padded, its queries are zeros.
      if ((kLatentWaves - 1) * kShareChannels + channel >= kLatentKeyDim)
        channel = Min(channel, kLatentKeyDim - Wave::kRunChannels - first);
      keys[i % kKeyTiles][i / kKeyTiles] = ReadLds<kChunkBytes>(
          key + Values::RowOf(i % kKeyTiles * kLayout.extent) * Values::kPitch + 2 * channel);
    });
    Unroll<Wave::kChunks * kChunkBytes / kBytes>([&](int i) {
      Unroll<Wave::kRows * kKeyTiles>([&](int at) {
        auto& scores = wave_.scores[0].tiles[at / kKeyTiles][at % kKeyTiles];
        scores = Mma::Multiply(OperandOf<kBytes>(keys[at % kKeyTiles], i),
                               OperandOf<kBytes>(wave_.queries[at / kKeyTiles], i),
                               i == 0 ? typename Mma::Accumulator{} : scores);
      });
    });
    Unroll<kQuads>([&](int quad) { WriteLds(ScoresOf(0) + quad * kQuadBytes, Quad(quad)); });
  }

  LOCKSTEP_DEVICE Vector<float, 4> Quad(int quad) const {
    Vector<float, 4> four;
    Unroll<4>(
        [&](int i) { four[i] = wave_.scores[0].Get(quad / kRowQuads, quad % kRowQuads * 4 + i); });
    return four;
  }

  // Those of the wave whose number differs from this one's in these bits.
  LOCKSTEP_DEVICE LdsAddress ScoresOf(int bits) const {
    return lds_ + kLatentBlockBytes + (wave_.Share() ^ bits) * kQuads * kQuadBytes +
           Lane() * kChunkBytes;
  }

  // As a tree, which gives every wave the same bits.
  LOCKSTEP_DEVICE void AddShares() {
    Vector<float, 4> sums[kQuads];
    Unroll<kQuads>([&](int quad) {
      const auto other = [&](int bits) {
        return BitCast<Vector<float, 4>>(ReadLds<kChunkBytes>(ScoresOf(bits) + quad * kQuadBytes));
      };
      sums[quad] = (Quad(quad) + other(1)) + (other(2) + other(3));
    });
    Unroll<Wave::kRows>([&](int row) {
      wave_.scores[0].Update(row,
                             [&](float, int i) { return sums[kRowQuads * row + i / 4][i % 4]; });
    });
  }

  using Rows = StagedRows<kConfig, KvSide::kKeys, kPlan, Chip, kSets>;
  Rows rows_;
  Wave& wave_;
  LdsAddress lds_;
};

template <AttentionConfig kConfig, typename Mma, typename Chip, typename Values, int kXcds>
LOCKSTEP_DEVICE void LatentWorkgroup(const AttentionParams& params) {
  using Loop = LatentLoop<kConfig, Mma, Chip, Values>;
  const AttentionWork work = FindAttentionWork<kConfig, Mma::kLayout.wave_size, kXcds>(params);
  if (work.IsSpare()) return;
  AttentionWave<kConfig, Mma, Chip> wave(params, work);
  if (work.Iterations() > 0) {
    wave.LoadQueries();
    Loop loop(params, work, wave, AllocateLds<LatentLdsBytes(kConfig)>());
    int keys = work.keys.end - work.FirstBlockKey();
#pragma nounroll
    do {
      Unroll<Loop::kSets>([&](int set) { loop.Step(set); });
      keys -= Loop::kSets * kBlockKeys;
    } while (keys > 0);
  }
  StoreOrRedo<typename Values::Order>(wave, work);
}

}  // namespace lockstep
