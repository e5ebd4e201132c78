// Attention on gfx950. K and V stream straight into a ring of LDS slots, and every wave copies its
// share of each. A wave has 32 rows and 32x32x16 MFMAs. For each block of keys it runs the next
// block's q.k and then this block's p.v, with this block's softmax between them.
//
// The softmax fills most gaps between MFMAs. So where two waves share a SIMD they take turns: one
// multiplies while the other reads and copies, and a barrier ends each turn. Otherwise a wave does
// it all at once, and one barrier a stage frees the oldest slot and publishes a new one.
#pragma once

#include <cstdint>

#include "common/attention_config.h"
#include "common/kernel/attention_careful.h"
#include "common/kernel/attention_rows.h"
#include "common/kernel/attention_wave.h"
#include "common/kernel/attention_work.h"
#include "common/kernel/builtins.h"
#include "common/kernel/interleave.h"
#include "common/layout.h"
#include "common/number_formats.h"
#include "gfx950/attention_config.h"
#include "gfx950/attention_streams.h"
#include "gfx950/chip.h"
#include "gfx950/isa.h"
#include "gfx950/lanes.h"

namespace lockstep::gfx950 {

template <DataType kType>
struct SoftmaxSteps {
  static constexpr bool kPackedMath = false;
  static LOCKSTEP_DEVICE auto Pair(float value) { return PairAcross<32>(value); }
  static LOCKSTEP_DEVICE bool Any(bool condition) { return AnyLane(condition); }
  static LOCKSTEP_DEVICE uint32_t Narrow(float low, float high) {
    return NarrowPair<kType>(low, high);
  }
};

// An MFMA leaves a lane with runs of four channels. The reads of V trade the middle two of every
// four runs, so that they join up.
struct OutputOrder {
  static constexpr int Channel(int run, int group) { return 16 * run + 8 * group; }
  static constexpr int Value(int run, int i) { return 8 * run + i; }
};

// With 64 channels or rare options the vector unit is the limit, and both waves should feed it.
constexpr bool TakesTurns(const AttentionConfig& config) {
  return config.tile.waves == 8 && config.qk_dim > 64 && !config.IsGeneral();
}

LOCKSTEP_DEVICE void EndTurn() {
  Barrier();
  __builtin_amdgcn_sched_barrier(0);
}

// Of two waves that take no turns, the one that is less far into the round goes first. Otherwise
// the older would hurry to the barrier and leave the other to run alone, with nothing to fill its
// gaps.
LOCKSTEP_DEVICE void YieldToLaggard(int quarter) {
  if (quarter == 0) __builtin_amdgcn_s_setprio(3);
  if (quarter == 1) __builtin_amdgcn_s_setprio(2);
  if (quarter == 2) __builtin_amdgcn_s_setprio(1);
  if (quarter == 3) __builtin_amdgcn_s_setprio(0);
}

// Fills the ring. Between them the calls of one stage are StartStage() or Await(), each part of
// Fill(), Advance().
template <AttentionConfig kConfig>
class KvRing {
  using Keys = KvStream<kConfig, KvSide::kKeys>;
  using Values = KvStream<kConfig, KvSide::kValues>;
  static constexpr int kSlots = AttentionSlots(kConfig);

 public:
  static constexpr int kSlotBytes = AttentionSlotBytes(kConfig);
  static constexpr int kValuesInSlot = kConfig.tile.stage_keys * kConfig.qk_dim * 2;
  static constexpr int kFills = 2 * Max(Keys::kFills, Values::kFills);

  LOCKSTEP_DEVICE KvRing(const AttentionParams& params, const AttentionWork& work, LdsAddress ring)
      : keys_(params, work), values_(params, work), ring_(ring) {}

  static LOCKSTEP_DEVICE int After(int slot) {
    return slot == (kSlots - 1) * kSlotBytes ? 0 : slot + kSlotBytes;
  }

  // The two sides take turns, which keeps each step away from the one that it depends on.
  LOCKSTEP_DEVICE void Fill(int part) {
    if (part % 2 == 0 && part / 2 < Keys::kFills) keys_.Fill(part / 2, ring_ + slot_);
    if (part % 2 == 1 && part / 2 < Values::kFills)
      values_.Fill(part / 2, ring_ + slot_ + kValuesInSlot);
  }

  LOCKSTEP_DEVICE void Advance() {
    keys_.Advance();
    values_.Advance();
    slot_ = After(slot_);
  }

  LOCKSTEP_DEVICE void FillStage() {
    Unroll<kFills>([&](int part) { Fill(part); });
    Advance();
  }

  LOCKSTEP_DEVICE void FillQuarter(int quarter) {
    Unroll<kFills>([&](int part) {
      if ((part + 1) * 4 / (kFills + 1) == quarter) Fill(part);
    });
  }

  // Leaves one slot empty, as a stage finds it.
  LOCKSTEP_DEVICE void Prime() {
    keys_.Advance();
    values_.Advance();
#pragma nounroll
    for (int slot = 0; slot < kSlots - 1; ++slot) FillStage();
  }

  // Waits until only the latest kPending stages may still be landing.
  template <int kPending = kSlots - 1 - StagesRead(kConfig)>
  static LOCKSTEP_DEVICE void Await() {
    if constexpr (!kConfig.IsGeneral()) WaitVmem<kPending*(Keys::kLoads + Values::kLoads)>();
  }

  // The same for every wave. Their LDS accesses are done but for the latest kReads, which must be
  // reads of a slot that is not about to be filled.
  template <int kPending, int kReads>
  static LOCKSTEP_DEVICE void Publish() {
    Await<kPending>();
    WaitLds<kReads>();
    Barrier();
  }

  template <int kReads>
  static LOCKSTEP_DEVICE void StartStage() {
    Publish<kSlots - 1 - StagesRead(kConfig), kReads>();
  }

 private:
  Keys keys_;
  Values values_;
  LdsAddress ring_;
  int slot_ = 0;
};

template <AttentionConfig kConfig>
class AttentionLoop {
  using Matrix = Mfma<kConfig.type, 32>;
  using Wave = AttentionWave<kConfig, Matrix, SoftmaxSteps<kConfig.type>>;
  using Softmax = Wave::Softmax;
  using Ring = KvRing<kConfig>;
  static constexpr TileLayout kKeyPanel = KeyPanel(kConfig.tile.stage_keys);
  static constexpr TileLayout kValuePanel = ValuePanel(kConfig.tile.stage_keys);
  static constexpr int kBlockBytes = kBlockKeys * kPanelBytes;

  // Multiply i takes fragment i, which is read kAhead multiplies before.
  static constexpr int kScoreSteps = kConfig.qk_dim / 16;
  static constexpr int kValueTiles = kConfig.v_dim / 32;
  static constexpr int kSteps = kScoreSteps + 2 * kValueTiles;
  static constexpr int kAhead = 4;

 public:
  LOCKSTEP_DEVICE AttentionLoop(Wave& wave, LdsAddress ring) : wave_(wave) {
    const int lane = LaneId<kWaveSize>();
    const int group = lane / 32;
    const int key = ring + kKeyPanel.Offset({lane % 32, group * kChunkBytes});
    Unroll<4>([&](int i) { key_address_[i] = Opaque(kKeyPanel.Advance(key, {0, 32 * i})); });
    const int run = lane / 16 % 2 * 4 + lane % 2 * 2 + lane / 2 % 2;  // See OutputOrder.
    const int value =
        ring + Ring::kValuesInSlot + kValuePanel.Offset({4 * group + lane % 16 / 4, 8 * run});
    Unroll<2>([&](int i) { value_address_[i] = Opaque(kValuePanel.Advance(value, {0, 64 * i})); });
  }

  // Scores block 0, and unless the waves take turns starts to read the keys of block 1.
  LOCKSTEP_DEVICE void Start() {
    Unroll<kScoreSteps>([&](int i) { fragments_[i] = ReadKeys(0, i); });
    Unroll<kScoreSteps>([&](int i) { Multiply(1, i); });
    if constexpr (!TakesTurns(kConfig)) Unroll<kAhead>([&](int i) { ReadAhead(1, i); });
    if constexpr (!kConfig.IsGeneral()) wave_.FindPeaks(0);
  }

  LOCKSTEP_DEVICE void Round(Ring& ring) {
    if constexpr (TakesTurns(kConfig)) {
      BlockInTurns<0>(ring);
      BlockInTurns<1>(ring);
    } else {
      BlockAtOnce<0>(ring);
      BlockAtOnce<1>(ring);
    }
  }

  // For a wave that has nothing left to multiply.
  static LOCKSTEP_DEVICE void FeedOnly(Ring& ring) {
    constexpr int kTurns = TakesTurns(kConfig) ? 8 : 1;
    Ring::template StartStage<0>();
    ring.FillStage();
    Unroll<kTurns - 1>([](int) { EndTurn(); });
  }

 private:
  // Four turns: read keys, q.k, read values, p.v. A turn ends right after its last MFMA has begun.
  template <int kParity>
  LOCKSTEP_DEVICE void BlockInTurns(Ring& ring) {
    static_assert(kConfig.StageBlocks() == 2);
    // Three items fill a gap. Each half of the weights is due when the values of its 16 keys are.
    constexpr Window kWeigh = {0, kSteps - kValueTiles - 1, Softmax::kWeighItems};
    static_assert(kWeigh.GapOf(Softmax::LastItemOf(Softmax::kPairs / 2)) < kScoreSteps);

    Unroll<kScoreSteps>([&](int i) { Read(kParity, i); });
    __builtin_amdgcn_sched_barrier(0);
    if (kParity == 0) Ring::Await();
    ring.FillQuarter(2 * kParity);
    wave_.Admit(kParity);
    WaitLds();
    EndTurn();

    const auto read_values = [&]() __attribute__((always_inline, flatten)) {
      __builtin_amdgcn_sched_barrier(0);
      UnrollRange<kScoreSteps, kSteps>([&](int i) { Read(kParity, i); });
      __builtin_amdgcn_sched_barrier(0);
      ring.FillQuarter(2 * kParity + 1);
      WaitLds();
      EndTurn();
    };
    Softmax& softmax = wave_.softmax;
    InterleaveExactly<kSteps>(
        [&](int i) { Multiply(kParity, i); }, At<kScoreSteps - 1>([] { EndTurn(); }),
        At<kSteps - 1>([] { EndTurn(); }), Spread<kWeigh.from, kWeigh.to, kWeigh.items>([&](int i) {
          softmax.Weigh(wave_.scores[kParity], Softmax::StepOf(i));
        }),
        Spread<kWeigh.to, kSteps, Softmax::kPairs>([&](int i) { softmax.AddUp(i); }),
        Spread<kWeigh.to, kSteps, Softmax::kPairs>(
            [&](int i) { softmax.FindPeak(wave_.scores[1 - kParity], i); }),
        At<kSteps - 3>([&] {
          kParity == 0 ? Rotate(key_slot_, key_address_) : Rotate(value_slot_, value_address_);
        }),
        At<kScoreSteps - 1>(read_values));
    if (kParity == 1) ring.Advance();
  }

  template <int kParity>
  LOCKSTEP_DEVICE void BlockAtOnce(Ring& ring) {
    constexpr bool kStartsStage = kParity % kConfig.StageBlocks() == 0;
    constexpr bool kEndsStage = (kParity + 1) % kConfig.StageBlocks() == 0;
    // Each half of the weights is due when the values of its 16 keys are.
    constexpr Window kWeigh = {0, kSteps - kValueTiles, Softmax::kWeighSteps};
    static_assert(kWeigh.GapOf(Softmax::LastStepOf(Softmax::kPairs / 2)) < kScoreSteps);
    constexpr int kScored = kScoreSteps + 2;  // The last q.k has left the matrix unit.

    wave_.Admit(kParity);
    Softmax& softmax = wave_.softmax;
    InterleaveExactly<kSteps>(
        [&](int i) { Multiply(kParity, i); },
        Spread<0, 1, kStartsStage>([](int) { Ring::template StartStage<kAhead>(); }),
        Spread<0, kSteps, (kConfig.tile.waves > 4 ? 2 : 0)>(
            [](int i) { YieldToLaggard(2 * kParity + i); }),
        Spread<0, kSteps - kAhead, kSteps - kAhead>([&](int i) { Read(kParity, kAhead + i); }),
        Spread<kSteps - kAhead, kSteps, kAhead>([&](int i) { ReadAhead(kParity, i); }),
        Spread<1, kSteps, kStartsStage ? Ring::kFills : 0>([&](int i) { ring.Fill(i); }),
        Spread<kWeigh.from, kWeigh.to, kWeigh.items>(
            [&](int i) { softmax.Weigh(wave_.scores[kParity], i); }),
        Spread<kWeigh.to - 1, kSteps, Softmax::kPairs>([&](int i) { softmax.AddUp(i); }),
        Spread<kScored, kSteps, kConfig.IsGeneral() ? 0 : Softmax::kPairs>(
            [&](int i) { softmax.FindPeak(wave_.scores[1 - kParity], i); }),
        Spread<kSteps - 1, kSteps, kEndsStage>([&](int) { Rotate(value_slot_, value_address_); }));
    if (kEndsStage) ring.Advance();
  }

  template <int kCount>
  static LOCKSTEP_DEVICE void Rotate(int& slot, LdsAddress (&addresses)[kCount]) {
    const int step = Ring::After(slot) - slot;
    slot += step;
    Unroll<kCount>([&](int i) { addresses[i] = PinnedPerLane(addresses[i] + step); });
  }

  static constexpr int BlockOffset(int parity) {
    return parity % kConfig.StageBlocks() * kBlockBytes;
  }

  LOCKSTEP_DEVICE Words<16> ReadKeys(int parity, int i) const {
    return ReadLds<kChunkBytes>(key_address_[i % 4] + i / 4 * kKeyPanel.Bytes() +
                                BlockOffset(parity));
  }

  // A lane's weights are those of two runs of four keys, eight keys apart.
  LOCKSTEP_DEVICE Words<16> ReadValues(int parity, int half, int tile) const {
    const LdsAddress first =
        value_address_[tile % 2] + tile / 2 * kValuePanel.Bytes() + BlockOffset(parity);
    Words<16> fragment;
    Unroll<2>([&](int i) {
      SetPart(fragment, i, ReadLdsTransposed<2>(first + (16 * half + 8 * i) * kPanelBytes));
    });
    return fragment;
  }

  LOCKSTEP_DEVICE void Read(int parity, int i) {
    const int value = i - kScoreSteps;
    fragments_[i] = value < 0 ? ReadKeys(1 - parity, i)
                              : ReadValues(parity, value / kValueTiles, value % kValueTiles);
  }

  // The first keys of the next block of that parity.
  LOCKSTEP_DEVICE void ReadAhead(int parity, int i) {
    if (i == 0 && BlockOffset(parity) == 0) Rotate(key_slot_, key_address_);
    fragments_[i] = ReadKeys(parity, i);
  }

  LOCKSTEP_DEVICE void Multiply(int parity, int i) {
    if (i < kScoreSteps) {
      auto& scores = wave_.scores[1 - parity].sums[0][0];
      scores = Matrix::Multiply(fragments_[i], wave_.queries[0][i],
                                i == 0 ? typename Matrix::Sums{} : scores);
    } else {
      auto& output = wave_.output.sums[0][(i - kScoreSteps) % kValueTiles];
      output = Matrix::Multiply(fragments_[i],
                                wave_.softmax.template Weights<16>((i - kScoreSteps) / kValueTiles),
                                output);
    }
  }

  Wave& wave_;
  Words<16> fragments_[kSteps];
  // One for each way in which the swizzle moves a lane's reads.
  LdsAddress key_address_[4];
  LdsAddress value_address_[2];
  int key_slot_ = 0;
  int value_slot_ = 0;
};

template <AttentionConfig kConfig>
LOCKSTEP_DEVICE void AttentionWorkgroup(const AttentionParams& params) {
  static_assert(AttentionLdsBytes(kConfig) <= kLdsBytes);
  using Ring = KvRing<kConfig>;
  const AttentionWork work = FindAttentionWork<kConfig.Rows(), kWaveSize>(params);
  if (work.IsSpare()) return;
  const LdsAddress lds = AllocateLds<AttentionLdsBytes(kConfig)>();
  AttentionWave<kConfig, Mfma<kConfig.type, 32>, SoftmaxSteps<kConfig.type>> wave(params, work);

  if (work.Rounds() > 0) {
    Ring ring(params, work, lds);
    wave.LoadQueries();
    ring.Prime();
    Ring::template Publish<AttentionSlots(kConfig) - StagesRead(kConfig), 0>();
    // Waves 4 to 7 share their SIMDs with waves 0 to 3, and stay one turn behind them.
    const bool goes_second = work.wave >= 4;
    if (int rounds = wave.Rounds(); rounds > 0) {
      AttentionLoop<kConfig> loop(wave, lds);
      loop.Start();
      if (TakesTurns(kConfig) && goes_second) EndTurn();
#pragma nounroll
      do {
        loop.Round(ring);
      } while (--rounds > 0);
    } else if (TakesTurns(kConfig) && goes_second) {
      EndTurn();
    }
#pragma nounroll
    for (int left = (work.Rounds() - wave.Rounds()) * 2 / kConfig.StageBlocks(); left > 0; --left)
      AttentionLoop<kConfig>::FeedOnly(ring);
    if (TakesTurns(kConfig) && !goes_second) EndTurn();
    WaitVmem<0>();  // No load may land after the workgroup has given up its LDS.
  }
  StoreOrRedo<OutputOrder>(wave, work);
}

}  // namespace lockstep::gfx950
