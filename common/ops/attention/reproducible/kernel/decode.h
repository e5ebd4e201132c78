// The kernels for decodes. All waves have the same 16 rows, and K and V are read a block ahead.
//
//   A wave slices a quarter of the keys, straight into operands, and scores them.
//   Barrier: the row max is known, and the last block's values are free.
//   It puts its weights and the sliced values of its keys in LDS.
//   Barrier.
//   It sums a quarter of the channels over all keys.
//
// A part of a split leaves each segment's result in the workspace, and a second launch joins them.
#pragma once

#include <cstddef>
#include <cstdint>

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

struct DecodePart {
  AttentionWork work;
  // Those of the request's first row, if it is split, and how many a row has.
  char* slots = nullptr;
  int segments = 0;
};

LOCKSTEP_DEVICE DecodePart FindDecodePart(const Params& params) {
  const AttentionParams& call = params.call;
  if (params.capacity == 0) {
    constexpr AttentionConfig kConfig = {.tile = {.waves = 1, .wave_rows = kWaveRows}};
    const AttentionWork work =
        FindAttentionWork<kConfig, kWaveSize, kXcds, /*kSplitsKeys=*/false>(call);
    return IsDecode(params, work) ? DecodePart{work} : DecodePart();
  }
  PrefetchKernelArgument<offsetof(AttentionParams, options.rope_steps)>();
  const TilePart at = call.grid.Find<kXcds>(WorkgroupId());
  if (at.request > 0) return {};
  const Split split(params);
  AttentionWork work =
      OwnerOf(call, at, [&](const AttentionWork& each) { return split.PartsOf(each); });
  if (work.q_len == 0) return {};
  const unsigned tiles = split.TilesOf(work);
  work.TakeTile(call, Uniform(work.part % tiles), kWaveRows);
  work.part = Uniform(work.part / tiles);
  work.wave = Uniform(ThreadId() / kWaveSize);
  work.logit_scale = UniformFloat(call.logit_scale * ScaleOf(call.q_descale, work) *
                                  ScaleOf(call.k_descale, work));
  char* const slots = split.SlotsOf(work);
  if (slots == nullptr) return work.part == 0 ? DecodePart{work} : DecodePart();

  // Every row fills all its slots, also those of segments that it does not see.
  const KeyRange all = KeysOfRequest(call, work);
  const int segments = Uniform(split.PartSegmentsOf(work));
  const int begin = (all.begin & -kSegment) + work.part * segments * kSegment;
  work.keys = {Max(begin, all.begin), Min(begin + segments * kSegment, all.end)};
  return {work, slots + work.part * segments * params.widths.SlotBytes(), split.SegmentsOf(work)};
}

template <Widths kWidths, int kCacheBytes>
class DecodeWave {
  static constexpr int kOwnKeys = kBlock / kDecodeWaves;
  static constexpr int kOwnPanels = kOwnKeys / kPanelKeys;
  static constexpr int kKeyTiles = kOwnKeys / kWaveRows;
  static constexpr int kOwnTiles = kValueTiles<kWidths> / kDecodeWaves;
  // LDS has a stage of values, and then these.
  static constexpr int kKeyTables = kWidths.StageBytes();
  static constexpr int kWeights = kKeyTables + kTableBytes;
  static constexpr int kMaxes = kWeights + 4 * kWaveRows * kBlock;

  using Rows = Accumulators<kWidths, kOwnTiles>;

 public:
  static constexpr int kLdsBytes = kMaxes + 4 * kWaveRows * kDecodeWaves;

  LOCKSTEP_DEVICE DecodeWave(const AttentionParams& call, const DecodePart& part, LdsAddress lds)
      : call_(call), part_(part), work_(part.work), lds_(lds) {}

  LOCKSTEP_DEVICE void Attend() {
    Rows total;
    if (work_.keys.end > work_.keys.begin) {
      int key = work_.keys.begin & -kBlock;
      Start(key);
      char* slots = part_.slots;
#pragma nounroll
      do {
        Rows segment;
        const int segment_end = Min((key & -kSegment) + kSegment, work_.keys.end);
#pragma nounroll
        do {
          AddBlock(key, segment);
          key += kBlock;
        } while (key < segment_end);
        if (part_.slots == nullptr) {
          total.Add(segment);
        } else {
          StoreSlots(slots, segment);
          slots += kWidths.SlotBytes();
        }
      } while (key < work_.keys.end);
    }
    if (part_.slots == nullptr)
      StoreRows(FreshKernelArgument<AttentionParams>(), work_, total, FirstValueTile());
  }

 private:
  // Each lane finds one of the wave's keys, for all.
  struct Vectors {
    const char* k;
    const char* v;
  };

  LOCKSTEP_DEVICE StoredType Cache() const { return {call_.options.kv_type, kCacheBytes}; }
  LOCKSTEP_DEVICE int FirstOwnKey() const { return work_.wave * kOwnKeys; }
  LOCKSTEP_DEVICE int FirstValueTile() const { return work_.wave * kOwnTiles; }

  // Moves on to the vectors of that block, whose page is known, and asks for the next one's.
  LOCKSTEP_DEVICE void LookAhead(int block_key) {
    const int key = block_key + FirstOwnKey() + Lane().number % kOwnKeys;
    now_ = next_;
    next_ = {VectorOf(call_, work_, call_.k, key, page_),
             VectorOf(call_, work_, call_.v, key, page_)};
    page_ = PageOf(call_, work_, key + kBlock);
  }

  LOCKSTEP_DEVICE void FetchKeys(int tile, const char* vector, int chunk) {
    keys_[tile].Fetch(call_, Cache(), AddressFrom(4 * Lane().OperandKey(tile), vector), chunk,
                      Lane());
  }
  LOCKSTEP_DEVICE void FetchValues(int panel, const char* vector, int chunk) {
    values_[panel].Fetch(call_, Cache(), vector, panel * kPanelKeys, chunk, Lane());
  }

  LOCKSTEP_DEVICE void Start(int block_key) {
    page_ = PageOf(call_, work_, block_key + FirstOwnKey() + Lane().number % kOwnKeys);
#pragma nounroll
    for (int chunk = 0; chunk < kWidths.KeyChunks(); ++chunk) {
      queries_[0] = QueryChunk<kWidths>::Read(call_, work_, chunk);
      Rotate(queries_);
    }
    LookAhead(block_key);
    Unroll<kKeyTiles>([&](int tile) { FetchKeys(tile, next_.k, 0); });
    Unroll<kOwnPanels>([&](int panel) { FetchValues(panel, next_.v, 0); });
  }

  LOCKSTEP_DEVICE void AddScores(int first_key, int chunk, Scores<kWidths, kOwnPanels>& scores) {
    using Sliced = SlicedVector<kWidths>;
    const bool is_last = chunk + 1 == kWidths.KeyChunks();
    const LdsAddress tables = lds_ + kKeyTables + 4 * FirstOwnKey();
    Unroll<kKeyTiles>([&](int tile) {
      const auto key = [&] { return first_key + Lane::Fresh().OperandKey(tile); };
      Run values[Sliced::kRuns];
      keys_[tile].Widen(
          call_, Cache(),
          [&] { return VectorOf(call_, work_, call_.k, key(), PageOf(call_, work_, key())); },
          [&] { return KeyPosition(work_, key()); }, values);
      FetchKeys(tile, Either(is_last, next_.k, now_.k), is_last ? 0 : chunk + 1);
      const Sliced sliced = Sliced::Of(values);
      sliced.PutInTables(tile, Lane(),
                         [&](int offset, float entry) { WriteLds(tables + offset, entry); });
      CompilerFence();
      scores.ReadUnits(tables, tile);
      Sums sums[kScoreOrders] = {};
      Unroll<kDigits>([&](int digit) {
        AddProducts(sliced.digits.of[digit], digit, queries_[0].digits, sums, [](int) {});
      });
      Unroll<kFinishingSteps * kResults>(
          [&](int i) { scores.Finish(tile, i / kResults, i % kResults, sums, queries_[0]); });
    });
    scores.template AddChunk<kOwnPanels>(work_, first_key, queries_[0], tables, 0);
    scores.AddRefused(FreshKernelArgument<AttentionParams>(), work_, first_key, chunk);
    Rotate(queries_);
  }

  LOCKSTEP_DEVICE LdsAddress WeightsAt(int panel, int half) const {
    return lds_ + kWeights + ((2 * panel + half) * kWaveSize + Lane().number) * kChunkBytes;
  }

  // They are read anew for each use, which spares registers.
  LOCKSTEP_DEVICE Run ReadWeights(int panel) const {
    Words<sizeof(Run)> words;
    Unroll<2>(
        [&](int half) { SetPart(words, half, ReadLds<kChunkBytes>(WeightsAt(panel, half))); });
    return BitCast<Run>(words);
  }

  // Leaves the wave's weights in LDS.
  LOCKSTEP_DEVICE void MakeWeights(int first_key, Rows& segment) {
    Scores<kWidths, kOwnPanels> scores;
#pragma nounroll
    for (int chunk = 0; chunk < kWidths.KeyChunks(); ++chunk) AddScores(first_key, chunk, scores);
    MakeLogits<kWidths>(call_, work_, first_key, scores.may_be_nan, scores.of);
    const float own = AcrossGroups(LargestOf(segment.state.row_max, scores.of),
                                   [](float a, float b) { return Chip::Largest(a, b, b); });
    const LdsAddress maxes = lds_ + kMaxes + Lane().Row() * 4 * kDecodeWaves;
    if (Lane().Group() == 0) WriteLds(maxes + 4 * work_.wave, own);
    LdsBarrier();
    const auto all = BitCast<Floats<kDecodeWaves>>(ReadLds<4 * kDecodeWaves>(maxes));
    const float row_max = Chip::Largest(Chip::Largest(all[0], all[1], all[2]), all[3], all[3]);
    segment.Raise(row_max);
    Unroll<kOwnPanels>([&](int i) {
      const Run weights = Weights<kRun>(scores.of[i] - row_max);
      Unroll<2>([&](int half) {
        WriteLds(WeightsAt(work_.wave * kOwnPanels + i, half), Part<kChunkBytes>(weights, half));
      });
    });
  }

  LOCKSTEP_DEVICE void AddBlock(int block_key, Rows& segment) {
    LookAhead(block_key + kBlock);
    MakeWeights(block_key + FirstOwnKey(), segment);
#pragma nounroll
    for (int chunk = 0; chunk < kWidths.ValueChunks(); ++chunk) {
      if (chunk > 0) LdsBarrier();
      const bool is_last = chunk + 1 == kWidths.ValueChunks();
      Unroll<kOwnPanels>([&](int i) {
        values_[i].Slice(Cache(), work_, block_key, work_.wave * kOwnPanels + i, 0, Lane(),
                         [&](int offset, auto value) { WriteLds(lds_ + offset, value); });
        FetchValues(i, Either(is_last, next_.v, now_.v), is_last ? 0 : chunk + 1);
      });
      LdsBarrier();
      const auto weights = [&](int panel) { return ReadWeights(panel); };
      if (chunk == 0) {
        Run all[kPanels];
        Unroll<kPanels>([&](int panel) { all[panel] = weights(panel); });
        segment.state.row_sum += SumOfBlock(all);
      }
      segment.AddChunk(call_, work_, block_key, weights, lds_, FirstValueTile(), [](int) {});
    }
  }

  // A slot has the accumulators in the order of the tiles.
  LOCKSTEP_DEVICE void StoreSlots(char* slots, const Rows& segment) const {
    const Lane lane = Lane::Fresh();
    const int row = work_.first_row + lane.Row();
    if (row >= work_.end_row) return;
    char* const slot = slots + row * part_.segments * kWidths.SlotBytes();
    Unroll<Rows::kChunks * kOwnTiles>([&](int i) {
      const int position = i / kOwnTiles * kWidths.ValueChunk() +
                           (FirstValueTile() + i % kOwnTiles) * kWaveRows + lane.Group() * kResults;
      WriteGlobal(slot + 4 * position, segment.chunks[i / kOwnTiles].of[i % kOwnTiles]);
    });
    if (work_.wave != 0 || lane.Group() != 0) return;
    const RowState& state = segment.state;
    WriteGlobal(slot + 4 * kWidths.v, Floats<4>{state.row_max, state.row_sum, state.Shrink(), 0});
  }

  const AttentionParams& call_;
  const DecodePart& part_;
  const AttentionWork& work_;
  LdsAddress lds_;
  unsigned page_ = 0;
  Vectors now_ = {};
  Vectors next_ = {};
  QueryChunk<kWidths> queries_[kWidths.KeyChunks()];
  ChunkOfVector<kWidths> keys_[kKeyTiles];
  ValuePanel<kWidths> values_[kOwnPanels];
};

template <Widths kWidths, int kCacheBytes>
LOCKSTEP_DEVICE void DecodeWorkgroup() {
  using Wave = DecodeWave<kWidths, kCacheBytes>;
  const auto& params = KernelArgument<Params>();
  const DecodePart part = FindDecodePart(params);
  if (part.work.IsSpare()) return;
  Wave(params.call, part, AllocateLds<Wave::kLdsBytes>()).Attend();
}

// Joins the segments of the requests that were split. A thread has one channel of a row.
LOCKSTEP_DEVICE void JoinWorkgroup() {
  const auto& params = KernelArgument<Params>();
  const AttentionParams& call = params.call;
  const TilePart at = call.grid.Find<kXcds>(WorkgroupId());
  if (at.request > 0) return;
  const Split split(params);
  const AttentionWork work =
      OwnerOf(call, at, [&](const AttentionWork& each) { return split.PiecesOf(each); });
  const char* const slots = split.SlotsOf(work);
  const Widths widths = params.widths;
  const int element = work.part * kJoinThreads + ThreadId();
  const int row = Uniform(element >> __builtin_ctz(widths.v));
  if (slots == nullptr || row >= RowsOf(call, work)) return;
  const int segments = split.SegmentsOf(work);
  const int position = element & (widths.v - 1);
  RowState state;
  float sum = 0;
  // Latency is most of the cost, so many slots are read at once.
  constexpr int kAtOnce = 16;
#pragma nounroll
  for (int first = 0; first < segments; first += kAtOnce) {
    Floats<4> states[kAtOnce];
    float values[kAtOnce];
    Unroll<kAtOnce>([&](int i) {
      const char* const slot =
          slots + (row * segments + Min(first + i, segments - 1)) * widths.SlotBytes();
      states[i] = ReadGlobal<Floats<4>>(slot + 4 * Opaque(widths.v));
      values[i] = ReadGlobal<float>(slot + 4 * position);
    });
    SchedBarrier();
    Unroll<kAtOnce>([&](int i) {
      if (first + i < segments)
        sum = Join(state, {states[i][0], states[i][1], states[i][2] != 1})(sum, values[i]);
    });
  }
  const int in_chunk = position & (widths.ValueChunk() - 1);
  const int channel = position - in_chunk +
                      in_chunk % kWaveRows * (widths.ValueChunk() / kWaveRows) +
                      in_chunk / kWaveRows;
  RowOutput(call, work, row, state, position == 0).Store<1>(channel, sum);
}

}  // namespace lockstep::reproducible::attention

// A wide one needs the registers of two.
#define LOCKSTEP_DEFINE_REPRODUCIBLE_DECODE(name, qk, v, cache_bytes)           \
  LOCKSTEP_KERNEL(kDecodeWaves* kWaveSize)                                      \
  __attribute__((amdgpu_waves_per_eu((qk) <= 128 ? Chip::kDecodesPerUnit : 1))) \
  reproducible_decode_##name(Params) {                                          \
    DecodeWorkgroup<Widths{qk, v}, cache_bytes>();                              \
  }
