// The kernels for prompts. Each wave has 16 rows of its own, and all share the stages in LDS.
//
// With a workspace, a launch before this one slices each block once, and a stage is a plain copy.
// Without, the waves slice each stage for themselves.
#pragma once

#include <cstddef>
#include <cstdint>

#include "common/device/buffer.h"
#include "common/device/builtins.h"
#include "common/device/layout.h"
#include "common/ops/attention/config.h"
#include "common/ops/attention/kernel/find_work.h"
#include "common/ops/attention/kernel/work.h"
#include "common/ops/attention/reproducible/config.h"
#include "common/ops/attention/reproducible/kernel/digits.h"
#include "common/ops/attention/reproducible/kernel/inputs.h"
#include "common/ops/attention/reproducible/kernel/lanes.h"
#include "common/ops/attention/reproducible/kernel/outputs.h"
#include "common/ops/attention/reproducible/kernel/scores.h"
#include "common/ops/attention/reproducible/kernel/softmax.h"
#include "common/ops/attention/reproducible/kernel/values.h"
#include "common/ops/attention/reproducible/kernel/workspace.h"

namespace lockstep::reproducible::attention {

// MHA has no fp8.
template <Widths kWidths>
LOCKSTEP_DEVICE StoredType CacheOf(const AttentionParams& call) {
  return {call.options.kv_type, kWidths.qk == kWidths.v ? SizeOf(call.options.kv_type) : 2};
}

// These slice a wave's share of one stage, and call put(offset in the stage, value).
template <Widths kWidths, int kWaves, typename Put>
LOCKSTEP_DEVICE void SliceKeyStage(const AttentionParams& call, const AttentionWork& work,
                                   int block_key, int stage, const Put& put) {
  using Sliced = SlicedVector<kWidths>;
  constexpr int kTiles = kBlock / kWaveRows / kWidths.KeyStages();
#pragma nounroll
  for (int tile = work.wave; tile < kTiles; tile += kWaves) {
    const Lane lane = Lane::Fresh();
    const int key = block_key + lane.OperandKey(stage * kTiles + tile);
    const char* const vector = VectorOf(call, work, call.k, key, PageOf(call, work, key));
    ChunkOfVector<kWidths> stored;
    stored.Fetch(call, CacheOf<kWidths>(call), vector, 0, lane);
    Run values[Sliced::kRuns];
    stored.Widen(
        call, CacheOf<kWidths>(call), [&] { return vector; },
        [&] { return KeyPosition(work, key); }, values);
    const Sliced sliced = Sliced::Of(values);
    constexpr int kPieces = Sliced::kWords / 4;
    Unroll<kDigits * kPieces>([&](int i) {
      put(PieceOffset<Sliced::kWords>(tile, i / kPieces, i % kPieces) + lane.number * kChunkBytes,
          sliced.digits.Piece(i / kPieces, i % kPieces));
    });
    sliced.PutInTables(stage * kTiles + tile, lane,
                       [&](int offset, float entry) { put(kWidths.DigitBytes() + offset, entry); });
  }
}

// A lane takes kKeys keys at a time.
template <Widths kWidths, int kWaves, int kKeys, typename Put>
LOCKSTEP_DEVICE void SliceValueStage(const AttentionParams& call, const AttentionWork& work,
                                     int block_key, int chunk, const Put& put) {
  constexpr int kShares = kRun / kKeys;
#pragma nounroll
  for (unsigned share = work.wave; share < kPanels * kShares; share += kWaves) {
    const Lane lane = Lane::Fresh();
    const int panel = share / kShares;
    const int skipped = share % kShares * kKeys;
    const int key = block_key + panel * kPanelKeys + lane.number % kPanelKeys;
    const StoredType type = CacheOf<kWidths>(call);
    ValuePanel<kWidths, kKeys> values;
    values.Fetch(call, type, VectorOf(call, work, call.v, key, PageOf(call, work, key)), skipped,
                 chunk, lane);
    values.Slice(type, work, block_key, panel, skipped, lane, put);
  }
}

// Slices one stage into the workspace.
template <Widths kWidths>
LOCKSTEP_DEVICE void SliceWorkgroup() {
  const auto& params = KernelArgument<Params>();
  const AttentionParams& call = params.call;
  const TilePart at = call.grid.Find<kXcds>(WorkgroupId());
  if (at.request > 0) return;
  AttentionWork work =
      OwnerOf(call, at, [&](const AttentionWork& each) { return SlicedBlocksOf(params, each); });
  const int others = call.grid.Tiles() - 1 - at.tile - work.part;
  char* const blocks = SlicedBlocksAfter<kWidths>(params, work, others);
  if (blocks == nullptr) return;
  work.wave = Uniform(ThreadId() / kWaveSize);
  work.keys = KeysOfRequest(call, work);
  char* const stage = blocks + (work.part * kWidths.Stages() + at.part) * kWidths.StageBytes();
  const auto put = [&](int offset, auto value) { WriteGlobal(stage + offset, value); };
  const int block_key = (work.keys.begin & -kBlock) + work.part * kBlock;
  if (at.part < kWidths.KeyStages()) {
    SliceKeyStage<kWidths, kSlicingWaves>(call, work, block_key, at.part, put);
  } else {
    SliceValueStage<kWidths, kSlicingWaves, kRun>(call, work, block_key,
                                                  at.part - kWidths.KeyStages(), put);
  }
}

// The first of a tile's stages in the workspace, or null.
template <Widths kWidths>
LOCKSTEP_DEVICE const char* SlicedStagesOf(const Params& params, const AttentionWork& tile) {
  if (params.capacity == 0) return nullptr;
  const int others = SumOverRequests(params.call, [&](const AttentionWork& each) {
    return each.request < tile.request ? SlicedBlocksOf(params, each) : 0;
  });
  const char* const blocks = SlicedBlocksAfter<kWidths>(params, tile, others);
  const int skipped = tile.keys.begin / kBlock - KeysOfRequest(params.call, tile).begin / kBlock;
  return blocks == nullptr ? nullptr : blocks + skipped * kWidths.Stages() * kWidths.StageBytes();
}

// Brings a tile's stages to LDS, one after another.
template <Widths kWidths>
class Stages {
  static constexpr int kBytes = kWidths.StageBytes();
  static constexpr int kWaves = kWidths.PromptWaves();
  using Copy = Chip::StageCopy<kWidths.DigitBytes(), kTableBytes, kWaves>;

 public:
  static constexpr int kLdsBytes = Copy::kSlots * kBytes;

  // `sliced` is the first stage in the workspace, or null.
  LOCKSTEP_DEVICE Stages(const AttentionWork& tile, const char* sliced, LdsAddress lds)
      : tile_(tile),
        lds_(lds),
        slot_(lds),
        next_(sliced),
        left_(sliced == nullptr ? 0 : SpansOf<kBlock>(tile.keys) * kWidths.Stages()),
        are_copied_(sliced != nullptr),
        copy_(tile.wave) {
    BeginCopy();
    CopyShare<1>(0);
  }

  LOCKSTEP_DEVICE bool AreCopied() const { return are_copied_; }
  LOCKSTEP_DEVICE LdsAddress Slot() const { return slot_; }

  // Each of these moves on to the next stage.
  LOCKSTEP_DEVICE void TakeKeys(int block_key, int stage) {
    Take([&](const AttentionParams& call, const auto& put) {
      SliceKeyStage<kWidths, kWaves>(call, tile_, block_key, stage, put);
    });
  }
  LOCKSTEP_DEVICE void TakeValues(int block_key, int chunk) {
    Take([&](const AttentionParams& call, const auto& put) {
      // More keys at a time would not fit beside the accumulators.
      SliceValueStage<kWidths, kWaves, kRun / 2>(call, tile_, block_key, chunk, put);
    });
  }
  LOCKSTEP_DEVICE void TakeCopy() {
    slot_ = OtherSlot();
    copy_.Finish(slot_);
    BeginCopy();
  }

  // While a stage is in use, each share of the next one's copy must be asked for. All at once, they
  // would hold up the waves.
  template <int kShares>
  LOCKSTEP_DEVICE void CopyShare(int share) {
    Unroll<Copy::kSteps>([&](int step) {
      if (step * kShares / Max(Copy::kSteps, 1) == share) copy_.Step(step);
    });
  }

 private:
  template <typename Slice>
  LOCKSTEP_DEVICE void Take(const Slice& slice) {
    slot_ = OtherSlot();
    if (are_copied_) {
      copy_.Finish(slot_);
    } else {
      if (Copy::kSlots == 1) LdsBarrier();
      slice(FreshKernelArgument<AttentionParams>(),
            [&](int offset, auto value) { WriteLds(slot_ + offset, value); });
      LdsBarrier();
    }
    BeginCopy();
  }

  LOCKSTEP_DEVICE void BeginCopy() {
    copy_.Begin(next_, left_-- > 0, OtherSlot());
    next_ += kBytes;
  }

  LOCKSTEP_DEVICE LdsAddress OtherSlot() const {
    return Copy::kSlots == 1 ? lds_ : 2 * lds_ + kBytes - slot_;
  }

  const AttentionWork& tile_;
  LdsAddress lds_;
  LdsAddress slot_;
  const char* next_;
  int left_;  // To be copied.
  bool are_copied_;
  Copy copy_;
};

template <Widths kWidths>
using PromptRows = Accumulators<kWidths, kValueTiles<kWidths>>;

// `work` is the wave's share of the tile. A block that a row does not see leaves it as it is.
template <Widths kWidths>
LOCKSTEP_DEVICE void AddPromptBlock(const AttentionParams& call, const AttentionWork& work, int key,
                                    const QueryChunk<kWidths>& query, Stages<kWidths>& stages,
                                    PromptRows<kWidths>& segment) {
  constexpr int kStagePanels = kPanels / kWidths.KeyStages();
  constexpr int kTiles = kStagePanels * kPanelTiles;
  Scores<kWidths, kPanels> scores;
  Unroll<kWidths.KeyStages()>([&](int i) {
    stages.TakeKeys(key, i);
    const LdsAddress tables = stages.Slot() + kWidths.DigitBytes();
    MultiplyTiles<kTiles, kScoreOrders>(
        stages.Slot(), query.digits,
        [&](int tile) {
          stages.template CopyShare<kTiles * 3 / 4>(tile);
          scores.ReadUnits(tables, i * kTiles + tile);
        },
        [&](int tile, int step, int result, const auto& sums) {
          scores.Finish(i * kTiles + tile, step, result, sums, query);
        });
    scores.template AddChunk<kStagePanels>(work, key, query, tables, i * kStagePanels);
  });
  // A late wave passes the barrier before its softmax, and any other after it.
  const bool is_late =
      kWidths.ValueChunks() == 1 && stages.AreCopied() && work.wave >= Chip::kFirstLateWave;
  if (is_late) stages.TakeCopy();
  scores.AddRefused(FreshKernelArgument<AttentionParams>(), work, key, 0);
  MakeLogits<kWidths>(call, work, key, scores.may_be_nan, scores.of);
  const float row_max = AcrossGroups(LargestOf(segment.state.row_max, scores.of),
                                     [](float a, float b) { return Chip::Largest(a, b, b); });
  segment.Raise(row_max);
  Unroll<kPanels>([&](int i) { scores.of[i] = Weights<kRun>(scores.of[i] - row_max); });
  segment.state.row_sum += SumOfBlock(scores.of);
#pragma nounroll
  for (int chunk = 0; chunk < kWidths.ValueChunks(); ++chunk) {
    if (!is_late) stages.TakeValues(key, chunk);
    segment.AddChunk(
        call, work, key, [&](int panel) { return scores.of[panel]; }, stages.Slot(), 0,
        [&](int tile) { stages.template CopyShare<kValueTiles<kWidths> * 3 / 4>(tile); });
  }
}

template <Widths kWidths>
LOCKSTEP_DEVICE void PromptWorkgroup() {
  const auto& params = KernelArgument<Params>();
  const AttentionParams& call = params.call;
  constexpr AttentionConfig kConfig = {.tile = {kWidths.PromptWaves(), kWaveRows}};
  const AttentionWork tile =
      FindAttentionWork<kConfig, kWaveSize, kXcds, /*kSplitsKeys=*/false>(call);
  if (tile.IsSpare() || IsDecode(params, tile)) return;
  // A wave without rows repeats the last.
  const int first_row = tile.first_row + tile.wave * kWaveRows;
  AttentionWork work = tile;
  work.first_row = Min(first_row, tile.end_row - 1);
  work.end_row = Min(first_row + kWaveRows, tile.end_row);

  PromptRows<kWidths> total;
  if (tile.keys.end > tile.keys.begin) {
    Stages<kWidths> stages(tile, SlicedStagesOf<kWidths>(params, tile),
                           AllocateLds<Stages<kWidths>::kLdsBytes>());
    const auto query = QueryChunk<kWidths>::Read(call, work, 0);
    int key = tile.keys.begin & -kBlock;
#pragma nounroll
    do {
      PromptRows<kWidths> segment;
      const int segment_end = Min((key & -kSegment) + kSegment, tile.keys.end);
#pragma nounroll
      do {
        AddPromptBlock(call, work, key, query, stages, segment);
        key += kBlock;
      } while (key < segment_end);
      total.Add(segment);
    } while (key < tile.keys.end);
  }
  if (first_row < tile.end_row) StoreRows(FreshKernelArgument<AttentionParams>(), work, total, 0);
}

}  // namespace lockstep::reproducible::attention

#define LOCKSTEP_DEFINE_REPRODUCIBLE_PROMPT(name, qk, v)                          \
  LOCKSTEP_KERNEL((Widths{qk, v}.PromptWaves() * kWaveSize))                      \
  __attribute__((amdgpu_waves_per_eu(1, 2))) reproducible_prompt_##name(Params) { \
    PromptWorkgroup<Widths{qk, v}>();                                             \
  }

#define LOCKSTEP_DEFINE_REPRODUCIBLE_SLICE(name, qk, v)                         \
  LOCKSTEP_KERNEL(kSlicingWaves* kWaveSize) reproducible_slice_##name(Params) { \
    SliceWorkgroup<Widths{qk, v}>();                                            \
  }
