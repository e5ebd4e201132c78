// Attention on gfx1250. Four waves, one per SIMD, share a ring of LDS slots, which tensor DMA or
// per-lane copies fill. For each block of keys a wave runs the next block's q.k and then this
// block's p.v, 16 rows at a time, with this block's softmax between the WMMAs.
//
// There are registers for a whole block of K and one of V, so each is read while the other is
// multiplied, V by transposing reads. One split barrier a stage frees a slot and publishes another.
#pragma once

#include <cstdint>

#include "common/attention_config.h"
#include "common/kernel/attention_careful.h"
#include "common/kernel/attention_wave.h"
#include "common/kernel/attention_work.h"
#include "common/kernel/builtins.h"
#include "common/kernel/interleave.h"
#include "common/layout.h"
#include "common/number_formats.h"
#include "gfx1250/attention_config.h"
#include "gfx1250/attention_streams.h"
#include "gfx1250/chip.h"
#include "gfx1250/isa.h"
#include "gfx1250/lanes.h"

namespace lockstep::gfx1250 {

template <DataType kType>
struct SoftmaxSteps {
  static constexpr bool kPackedMath = true;
  static LOCKSTEP_DEVICE auto Pair(float value) { return PairAcrossHalves(value); }
  static LOCKSTEP_DEVICE bool Any(bool condition) { return AnyLane(condition); }
  static LOCKSTEP_DEVICE uint32_t Narrow(float low, float high) {
    return NarrowPair<kType>(low, high);
  }
};

struct OutputOrder {
  static constexpr int Channel(int run, int group) { return 16 * run + 8 * group; }
  static constexpr int Value(int run, int i) { return 8 * run + i; }
};

// Fills the ring. The calls of one stage are Signal(), WaitBarrier(), each part of Fill(),
// Advance().
template <AttentionConfig kConfig>
class KvRing {
  using Stream = KvStream<kConfig>;
  static constexpr int kSlots = AttentionSlots(kConfig);
  static constexpr int kSlotBytes = AttentionSlotBytes(kConfig);
  static constexpr int kLanding = kSlots - StagesRead(kConfig);

 public:
  static constexpr int kFills = Stream::kFills;

  LOCKSTEP_DEVICE KvRing(const AttentionParams& params, const AttentionWork& work, LdsAddress ring)
      : stream_(params, work), ring_(ring) {}

  static LOCKSTEP_DEVICE int After(int slot) {
    return slot == (kSlots - 1) * kSlotBytes ? 0 : slot + kSlotBytes;
  }

  // The wave's share of the next stage to be read has landed, and its LDS accesses are done.
  static LOCKSTEP_DEVICE void Signal() {
    Stream::template Wait<kLanding - 1>();
    WaitLds();
    SignalBarrier();
  }

  LOCKSTEP_DEVICE void Fill(int part) { stream_.Fill(part, ring_ + slot_); }

  LOCKSTEP_DEVICE void Advance() {
    stream_.Advance();
    slot_ = After(slot_);
  }

  LOCKSTEP_DEVICE void FillStage() {
    Unroll<kFills>([&](int part) { Fill(part); });
    Advance();
  }

  // Leaves one slot empty, as a stage finds it, and publishes the first two blocks.
  LOCKSTEP_DEVICE void Prime() {
    stream_.Advance();
#pragma nounroll
    for (int slot = 0; slot < kSlots - 1; ++slot) {
      // Never more tensor DMA in flight than the loop has.
      if (kConfig.loader == KvLoader::kDense) Stream::template Wait<kLanding - 1>();
      FillStage();
    }
    Stream::template Wait<kLanding>();
    WaitLds();
    Barrier();
  }

  static LOCKSTEP_DEVICE void Drain() { Stream::template Wait<0>(); }

 private:
  Stream stream_;
  LdsAddress ring_;
  int slot_ = 0;
};

template <AttentionConfig kConfig>
class AttentionLoop {
  using Matrix = Wmma<kConfig.type>;
  using Wave = AttentionWave<kConfig, Matrix, SoftmaxSteps<kConfig.type>>;
  using Softmax = Wave::Softmax;
  using Ring = KvRing<kConfig>;
  static constexpr TileLayout kKeys = KeyStage(kConfig);
  static constexpr TileLayout kValues = ValueStage(kConfig);

  // A fragment is 32 channels of 16 keys for q.k, or 16 channels of 32 keys for p.v, in two reads.
  static constexpr int kKeyFragments = kConfig.qk_dim / 16;
  static constexpr int kValueFragments = kConfig.v_dim / 16;
  static constexpr int kScoreSteps = Wave::kRows * kKeyFragments;
  static constexpr int kOutputSteps = Wave::kRows * kValueFragments;
  static constexpr int kSteps = kScoreSteps + kOutputSteps;

 public:
  LOCKSTEP_DEVICE AttentionLoop(Wave& wave, LdsAddress ring) : wave_(wave) {
    const int lane = LaneId<kWaveSize>();
    key_address_ = Opaque(ring + kKeys.Offset({lane % 16, lane / 16 * kChunkBytes}));
    value_address_ = Opaque(ring + kKeys.Bytes() +
                            kValues.Offset({lane / 16 * 8 + lane % 8, lane / 8 % 2 * kChunkBytes}));
  }

  // Scores block 0, and reads the keys of block 1.
  LOCKSTEP_DEVICE void Start() {
    Unroll<2 * kKeyFragments>([&](int i) { ReadKeys(0, i); });
    Unroll<kScoreSteps>([&](int i) { Multiply(1, i); });
    if (FirstKeyOf(1) == 0) Rotate(key_slot_, key_address_);
    Unroll<2 * kKeyFragments>([&](int i) { ReadKeys(1, i); });
    if constexpr (!kConfig.IsGeneral()) wave_.FindPeaks(0);
  }

  template <int kParity>
  LOCKSTEP_DEVICE void Block(Ring& ring) {
    constexpr bool kStartsStage = kParity % kConfig.StageBlocks() == 0;
    constexpr bool kEndsStage = (kParity + 1) % kConfig.StageBlocks() == 0;
    constexpr int kRowPairs = Softmax::kPairs / Wave::kRows;
    // The weights of 16 rows are due when their p.v starts, and their peaks follow their q.k.
    constexpr Window kWeigh = {0, kSteps - kValueFragments, Softmax::kWeighSteps};
    constexpr Window kAddUp = {kWeigh.GapOf(Softmax::LastStepOf(1)), kSteps, Softmax::kPairs};
    constexpr Window kPeaks = {kKeyFragments + 2, kSteps,
                               kConfig.IsGeneral() ? 0 : Softmax::kPairs};
    static_assert(kWeigh.GapOf(Softmax::LastStepOf(kRowPairs)) < kScoreSteps);
    static_assert(kWeigh.GapOf(Softmax::LastStepOf(Softmax::kPairs)) <=
                  kAddUp.GapOf(Softmax::kPairs - 1));
    static_assert(kConfig.IsGeneral() || kPeaks.GapOf(Softmax::kPairs - kRowPairs) >= kScoreSteps);
    constexpr int kPublished = kScoreSteps / 2;

    wave_.Admit(kParity);
    Softmax& softmax = wave_.softmax;
    InterleaveExactly<kSteps>(
        [&](int i) { Multiply(kParity, i); },
        Spread<0, 1, kStartsStage>([](int) { Ring::Signal(); }),
        Spread<0, kScoreSteps * 3 / 4, 2 * kValueFragments>([&](int i) { ReadValues(kParity, i); }),
        Spread<kPublished, kPublished + 1, kStartsStage>([](int) { WaitBarrier(); }),
        Spread<kPublished, kSteps, kStartsStage ? Ring::kFills : 0>([&](int i) { ring.Fill(i); }),
        Spread<kScoreSteps - 2, kScoreSteps, kStartsStage>(
            [&](int) { Rotate(key_slot_, key_address_); }),
        Spread<kScoreSteps, kSteps - kOutputSteps / 4, 2 * kKeyFragments>(
            [&](int i) { ReadKeys(kParity, i); }),
        Spread<kSteps - 2, kSteps, kEndsStage>([&](int) { Rotate(value_slot_, value_address_); }),
        Spread<kWeigh.from, kWeigh.to, kWeigh.items>(
            [&](int i) { softmax.Weigh(wave_.scores[kParity], i); }),
        Spread<kAddUp.from, kAddUp.to, kAddUp.items>([&](int i) { softmax.AddUp(i); }),
        Spread<kPeaks.from, kPeaks.to, kPeaks.items>(
            [&](int i) { softmax.FindPeak(wave_.scores[1 - kParity], i); }));
    if (kEndsStage) ring.Advance();
  }

 private:
  static LOCKSTEP_DEVICE void Rotate(int& slot, LdsAddress& address) {
    const int step = Ring::After(slot) - slot;
    slot += step;
    address = PinnedPerLane(address + step);
  }

  static constexpr int FirstKeyOf(int parity) {
    return parity % kConfig.StageBlocks() * kBlockKeys;
  }

  LOCKSTEP_DEVICE void ReadKeys(int parity, int i) {
    const int fragment = i / 2;
    const Coord at = {FirstKeyOf(parity) + fragment % 2 * 16, fragment / 2 * 64 + i % 2 * 32};
    SetPart(keys_[fragment], i % 2, ReadLds<kChunkBytes>(key_address_ + kKeys.Offset(at)));
  }

  LOCKSTEP_DEVICE void ReadValues(int parity, int i) {
    const Coord at = {FirstKeyOf(parity) + i % 2 * 16, i / 2 * 32};
    SetPart(values_[i / 2], i % 2, ReadLdsTransposed<2>(value_address_ + kValues.Offset(at)));
  }

  LOCKSTEP_DEVICE void Multiply(int parity, int i) {
    if (i < kScoreSteps) {
      const int row = i / kKeyFragments;
      const int fragment = i % kKeyFragments;
      Words<32> queries;
      Unroll<2>(
          [&](int half) { SetPart(queries, half, wave_.queries[row][fragment / 2 * 2 + half]); });
      auto& scores = wave_.scores[1 - parity].sums[row][fragment % 2];
      scores = Matrix::Multiply(keys_[fragment], queries,
                                fragment < 2 ? typename Matrix::Sums{} : scores);
    } else {
      const int row = (i - kScoreSteps) / kValueFragments;
      const int fragment = (i - kScoreSteps) % kValueFragments;
      auto& output = wave_.output.sums[row][fragment];
      output = Matrix::Multiply(values_[fragment], wave_.softmax.template Weights<32>(row), output);
    }
  }

  Wave& wave_;
  Words<32> keys_[kKeyFragments];
  Words<32> values_[kValueFragments];
  LdsAddress key_address_;
  LdsAddress value_address_;
  int key_slot_ = 0;
  int value_slot_ = 0;
};

template <AttentionConfig kConfig>
LOCKSTEP_DEVICE void AttentionWorkgroup(const AttentionParams& params) {
  static_assert(AttentionLdsBytes(kConfig) <= kLdsBytes);
  using Ring = KvRing<kConfig>;
  IssueDuringWmma();
  const AttentionWork work = FindAttentionWork<kConfig.Rows(), kWaveSize>(params);
  if (work.IsSpare()) return;
  const LdsAddress lds = AllocateLds<AttentionLdsBytes(kConfig)>();
  AttentionWave<kConfig, Wmma<kConfig.type>, SoftmaxSteps<kConfig.type>> wave(params, work);

  if (work.Rounds() > 0) {
    Ring ring(params, work, lds);
    wave.LoadQueries();
    ring.Prime();
    if (int rounds = wave.Rounds(); rounds > 0) {
      AttentionLoop<kConfig> loop(wave, lds);
      loop.Start();
#pragma nounroll
      do {
        loop.template Block<0>(ring);
        loop.template Block<1>(ring);
      } while (--rounds > 0);
    }
#pragma nounroll
    for (int left = (work.Rounds() - wave.Rounds()) * 2 / kConfig.StageBlocks(); left > 0; --left) {
      Ring::Signal();
      WaitBarrier();
      ring.FillStage();
    }
    Ring::Drain();  // No copy may land after the workgroup has given up its LDS.
  }
  StoreOrRedo<OutputOrder>(wave, work);
}

}  // namespace lockstep::gfx1250
