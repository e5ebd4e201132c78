// Attention for few rows on many keys, which only memory limits. A workgroup is a single wave that
// reads K and V straight into its registers. It needs no LDS and no barrier, so it starts at once,
// and a compute unit runs as many as it has registers for. Their waits then hide each other.
#pragma once

#include <cstdint>

#include "common/data_type.h"
#include "common/device/buffer.h"
#include "common/device/builtins.h"
#include "common/device/layout.h"
#include "common/ops/attention/config.h"
#include "common/ops/attention/kernel/careful.h"
#include "common/ops/attention/kernel/find_work.h"
#include "common/ops/attention/kernel/kv_rows.h"
#include "common/ops/attention/kernel/staged_rows.h"
#include "common/ops/attention/kernel/wave.h"
#include "common/ops/attention/kernel/work.h"

namespace lockstep {

// Blocks on their way into sets of registers. Each block takes FetchKeys(), and then FetchValues().
template <AttentionConfig kConfig, typename Mma, typename Chip>
class StreamedBlocks {
  static constexpr FragmentLayout kLayout = Mma::kLayout;
  static constexpr int kBytes = SizeOf(kConfig.kv_type);
  static constexpr int kLaneScores = LaneScores(kLayout);
  static constexpr int kRuns = kBlockKeys / kRunKeys;
  static constexpr int kRunValues = kLaneScores / kRuns;  // The keys whose values a lane reads.
  static constexpr int kKeyLoads = kConfig.qk_dim * kBytes / (kLayout.Groups() * kChunkBytes);
  static_assert(kLayout.extent == kRunKeys);

 public:
  using Operand = Words<Mma::kOperandBytes>;
  static constexpr int kKeyTiles = kRuns;
  // A lane reads adjacent channels of V, and gives one to each tile. So the lanes read whole rows.
  static constexpr int kValueTiles = kConfig.v_dim / kLayout.extent;

  LOCKSTEP_DEVICE StreamedBlocks(const AttentionParams& params, const AttentionWork& work)
      : params_(params), work_(work), key_(work.FirstBlockKey()) {
    LookUpPages();
    const int lane = LaneId<kLayout.wave_size>();
    key_offset_ =
        kLayout.Index(lane) * static_cast<int>(params.k.token) + kLayout.Group(lane) * kChunkBytes;
    Unroll<kRunValues>([&](int i) {
      value_offsets_[i] = kLayout.ResultRow(lane, i) * static_cast<int>(params.v.token) +
                          kLayout.Index(lane) * kValueTiles * kBytes;
    });
  }

  // A run that no row sees reads as zeros, and so do rows past the last key.
  LOCKSTEP_DEVICE void FetchKeys(int set) {
    Unroll<kRuns>([&](int run) {
      const int first = key_ + run * kRunKeys;
      // Pinned, or the clamp would move to the vector unit.
      const int rows = Max(
          Pinned(first + kRunKeys > work_.keys.begin ? Min(work_.keys.end - first, kRunKeys) : 0),
          0);
      const Buffer keys(RunOf(KvSide::kKeys, run), rows * static_cast<int>(params_.k.token));
      Unroll<kKeyLoads>([&](int i) {
        keys_[set][run][i] =
            keys.Load<kChunkBytes>(key_offset_ + i * kLayout.Groups() * kChunkBytes);
      });
      value_runs_[run] = RunOf(KvSide::kValues, run);
      value_bytes_[run] = rows * static_cast<int>(params_.v.token);
    });
    key_ += kBlockKeys;
    LookUpPages();
  }

  LOCKSTEP_DEVICE void FetchValues(int set) {
    Unroll<kRuns>([&](int run) {
      const Buffer rows(value_runs_[run], value_bytes_[run]);
      Unroll<kRunValues>([&](int i) {
        values_[set][run * kRunValues + i] = rows.Load<kValueTiles * kBytes>(value_offsets_[i]);
      });
    });
  }

  // The `index`th operand of the lane's key, in the order of its chunks.
  LOCKSTEP_DEVICE Operand Keys(int set, int tile, int index) const {
    constexpr int kChannels = Mma::kOperandBytes / 2;
    return Widened<kChannels>(OperandOf<kChannels * kBytes>(keys_[set][tile], index));
  }

  // Calls use(tile, operand) with the `index`th operand of each tile's channel of V.
  template <typename Use>
  LOCKSTEP_DEVICE void ForEachValueTile(int set, int index, const Use& use) const {
    constexpr int kKeys = Mma::kOperandBytes / 2;
    Words<2 * kValueTiles> rows[kKeys];
    Unroll<kKeys>([&](int i) { rows[i] = Widened<kValueTiles>(values_[set][index * kKeys + i]); });
    Unroll<kValueTiles>([&](int tile) { use(tile, ChannelOfRows(rows, tile)); });
  }

 private:
  template <int kCount>
  static LOCKSTEP_DEVICE Words<2 * kCount> Widened(Registers<kCount * kBytes> stored) {
    if constexpr (kBytes == 2) {
      return stored;
    } else {
      return WidenCodes<kConfig, Chip, kCount>(stored);
    }
  }

  // Without a page table, any readable word serves, since the page stride is 0.
  LOCKSTEP_DEVICE void LookUpPages() {
    const int32_t* table = params_.IsPaged() ? params_.page_indices + work_.kv_begin
                                             : &KernelArgument<AttentionParams>().requests;
    Unroll<kRuns>([&](int run) {
      const int key = Min(key_ + run * kRunKeys, work_.keys.end - 1) & -kRunKeys;
      pages_[run] = ReadConstant(table, params_.page_size.Quotient(key));
      slots_[run] = params_.page_size.Remainder(key);
    });
  }

  LOCKSTEP_DEVICE const char* RunOf(KvSide side, int run) const {
    const HeadsParams& heads = HeadsOf(params_, side);
    return PageZero(params_, work_, side) +
           (pages_[run] * heads.page_or_part +
            uint64_t{slots_[run]} * static_cast<unsigned>(heads.token));
  }

  const AttentionParams& params_;
  const AttentionWork& work_;
  int key_;  // The first of the next block.
  unsigned pages_[kRuns];
  unsigned slots_[kRuns];
  const char* value_runs_[kRuns];
  int value_bytes_[kRuns];
  int key_offset_;
  int value_offsets_[kRunValues];
  Words<kChunkBytes> keys_[kConfig.StageBlocks()][kKeyTiles][kKeyLoads];
  Registers<kValueTiles * kBytes> values_[kConfig.StageBlocks()][kLaneScores];
};

// The step of block j, with n sets of registers:
//   QK(j) | fetch K(j + n) | softmax(j) | PV(j) | fetch V(j + n)
template <AttentionConfig kConfig, typename Mma, typename Chip>
LOCKSTEP_DEVICE void StreamStep(int set, AttentionWave<kConfig, Mma, Chip>& wave,
                                StreamedBlocks<kConfig, Mma, Chip>& blocks) {
  using Softmax = AttentionWave<kConfig, Mma, Chip>::Softmax;
  constexpr int kBytes = Mma::kOperandBytes;
  Unroll<sizeof(wave.queries[0]) / kBytes>([&](int i) {
    Unroll<StreamedBlocks<kConfig, Mma, Chip>::kKeyTiles>([&](int tile) {
      auto& scores = wave.scores[0].tiles[0][tile];
      scores = Mma::Multiply(blocks.Keys(set, tile, i), OperandOf<kBytes>(wave.queries[0], i),
                             i == 0 ? typename Mma::Accumulator{} : scores);
    });
  });
  SchedBarrier();
  blocks.FetchKeys(set);
  SchedBarrier();

  wave.MaskAndRescale(0);
  Unroll<Softmax::kExpOps>([&](int i) { wave.softmax.Exp(wave.scores[0], i); });
  Unroll<Softmax::kPairs>([&](int pair) { wave.softmax.UpdateRowSum(pair); });
  Unroll<2 * LaneScores(Mma::kLayout) / kBytes>([&](int i) {
    blocks.ForEachValueTile(set, i, [&](int tile, Words<kBytes> values) {
      auto& acc_o = wave.acc_o.tiles[0][tile];
      acc_o = Mma::Multiply(values, wave.softmax.template Probs<kBytes>(i), acc_o);
    });
  });
  SchedBarrier();
  blocks.FetchValues(set);
  SchedBarrier();
}

// Memory serves the oldest wave first. The youngest would be left to end alone, with too few bytes
// in flight, so a wave that is ahead of the others lets them catch up.
LOCKSTEP_DEVICE void YieldAsKeysRunOut(int keys) {
  if (keys > 512) {
    __builtin_amdgcn_s_setprio(3);
  } else if (keys > 192) {
    __builtin_amdgcn_s_setprio(2);
  } else if (keys > 64) {
    __builtin_amdgcn_s_setprio(1);
  } else {
    __builtin_amdgcn_s_setprio(0);
  }
}

template <AttentionConfig kConfig, typename Mma, typename Chip, int kXcds>
LOCKSTEP_DEVICE void StreamingWorkgroup(const AttentionParams& params) {
  static_assert(kConfig.Rows() == Mma::kLayout.extent && kConfig.qk_dim == kConfig.v_dim);
  using Blocks = StreamedBlocks<kConfig, Mma, Chip>;
  const AttentionWork work = FindAttentionWork<kConfig, Mma::kLayout.wave_size, kXcds>(params);
  if (work.IsSpare()) return;
  AttentionWave<kConfig, Mma, Chip> wave(params, work);
  if (work.Iterations() > 0) {
    Blocks blocks(params, work);
    wave.LoadQueries();
    Unroll<kConfig.StageBlocks()>([&](int set) {
      blocks.FetchKeys(set);
      SchedBarrier();
      blocks.FetchValues(set);
      SchedBarrier();
    });
    int keys = work.keys.end - work.FirstBlockKey();
#pragma nounroll
    do {
      YieldAsKeysRunOut(keys);
      Unroll<kConfig.StageBlocks()>([&](int set) { StreamStep(set, wave, blocks); });
      keys -= kConfig.tile.stage_keys;
    } while (keys > 0);
  }
  StoreOrRedo<AdjacentChannels<Mma::kLayout, Blocks::kValueTiles>>(wave, work);
}

}  // namespace lockstep
