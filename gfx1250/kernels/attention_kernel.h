// Attention on gfx1250. Four waves, one per SIMD, share a ring of LDS slots, which tensor DMA or
// per-lane copies fill. A step runs the next block's QK and then this block's PV, 16 rows at a
// time, with this block's softmax between the WMMAs.
//
// There are registers for a whole block of K and one of V, so each is read while the other is
// multiplied, V by transposing reads. One split barrier a stage frees a slot and publishes another.
#pragma once

#include <cstdint>

#include "common/device/builtins.h"
#include "common/device/interleave.h"
#include "common/device/layout.h"
#include "common/ops/attention/config.h"
#include "common/ops/attention/kernel/careful.h"
#include "common/ops/attention/kernel/find_work.h"
#include "common/ops/attention/kernel/latent.h"
#include "common/ops/attention/kernel/stream.h"
#include "common/ops/attention/kernel/wave.h"
#include "common/ops/attention/kernel/work.h"
#include "gfx1250/kernels/attention_config.h"
#include "gfx1250/kernels/attention_loaders.h"
#include "gfx1250/kernels/attention_ops.h"
#include "gfx1250/kernels/chip.h"
#include "gfx1250/kernels/isa.h"

namespace lockstep::gfx1250 {

// Fills the ring. A stage takes Signal(), WaitBarrier(), each op of Fill(), and Advance().
template <AttentionConfig kConfig>
class KvRing {
  using Loader = LoaderOf<kConfig>;
  static constexpr int kSlots = AttentionSlots(kConfig);
  static constexpr int kSlotBytes = AttentionSlotBytes(kConfig);
  static constexpr int kLanding = kSlots - StagesRead(kConfig);

 public:
  static constexpr int kFills = Loader::kFills;

  LOCKSTEP_DEVICE KvRing(const AttentionParams& params, const AttentionWork& work, LdsAddress ring)
      : loader_(params, work), ring_(ring) {}

  static LOCKSTEP_DEVICE int After(int slot) {
    return slot == (kSlots - 1) * kSlotBytes ? 0 : slot + kSlotBytes;
  }

  // The wave's share of the next stage to be read has landed, and its LDS accesses are done.
  LOCKSTEP_DEVICE void Signal() const {
    loader_.template Wait<kLanding - 1>();
    WaitLds();
    SignalBarrier();
  }

  LOCKSTEP_DEVICE void Fill(int op) { loader_.Fill(op, ring_ + slot_); }

  LOCKSTEP_DEVICE void Advance() {
    loader_.Advance();
    slot_ = After(slot_);
  }

  LOCKSTEP_DEVICE void FillStage() {
    Unroll<kFills>([&](int op) { Fill(op); });
    Advance();
  }

  // Leaves one slot empty, as a stage finds it, and publishes the first two blocks.
  LOCKSTEP_DEVICE void Prime() {
    loader_.Advance();
#pragma nounroll
    for (int slot = 0; slot < kSlots - 1; ++slot) {
      // Never more tensor DMA in flight than the loop has.
      if (kConfig.loader == KvLoader::kDense) loader_.template Wait<kLanding - 1>();
      FillStage();
    }
    loader_.template Wait<kLanding>();
    LdsBarrier();
  }

  LOCKSTEP_DEVICE void Drain() const { loader_.template Wait<0>(); }

 private:
  Loader loader_;
  LdsAddress ring_;
  int slot_ = 0;
};

template <AttentionConfig kConfig>
class AttentionLoop {
  using Mma = Wmma<kConfig.type>;
  using Wave = AttentionWave<kConfig, Mma, AttentionOps<kConfig.type>>;
  using Softmax = Wave::Softmax;
  using Ring = KvRing<kConfig>;
  static constexpr TileLayout kKeys = KeyStage(kConfig);
  static constexpr TileLayout kValues = ValueStage(kConfig);

  // A fragment is 64 bytes of 16 keys for QK, or 16 channels of 32 keys for PV, in two reads.
  static constexpr int kKeyFragments = Wave::kChunks;
  static constexpr int kValueFragments = kConfig.v_dim / 16;
  static constexpr int kQkMmas = Wave::kRows * kKeyFragments;
  static constexpr int kPvMmas = Wave::kRows * kValueFragments;
  static constexpr int kMmas = kQkMmas + kPvMmas;

 public:
  LOCKSTEP_DEVICE AttentionLoop(Wave& wave, LdsAddress ring) : wave_(wave) {
    const int lane = LaneId<kWaveSize>();
    key_address_ = Opaque(ring + kKeys.Offset({lane % 16, lane / 16 * kChunkBytes}));
    value_address_ = Opaque(ring + kKeys.Bytes() + kValues.Offset(TransposingSource(lane)));
  }

  // Runs QK of block 0, and reads the keys of block 1.
  LOCKSTEP_DEVICE void Prologue() {
    Unroll<2 * kKeyFragments>([&](int i) { ReadKeys(0, i); });
    Unroll<kQkMmas>([&](int i) { Multiply(1, i); });
    if (FirstKeyOf(1) == 0) NextSlot(key_slot_, key_address_);
    Unroll<2 * kKeyFragments>([&](int i) { ReadKeys(1, i); });
    if constexpr (!kConfig.IsGeneral()) wave_.TakePairs(0);
  }

  // The step of block j. Only a stage's first has the barrier and the copies.
  //   WMMA     |            QK(j + 1)            |              PV(j)              |
  //   barrier  | signal         | wait           |
  //   reads    | V(j)                   |        | K(j + 2)               |
  //   copies                    | into the slot that the barrier freed             |
  //   softmax  | exp(j)                                                   |
  //              | row sum(j)                                                      |
  //                    | row max(j + 1)                                            |
  template <int kParity>
  LOCKSTEP_DEVICE void Step(Ring& ring) {
    constexpr bool kStartsStage = kParity % kConfig.StageBlocks() == 0;
    constexpr bool kEndsStage = (kParity + 1) % kConfig.StageBlocks() == 0;
    constexpr int kRowPairs = Softmax::kPairs / Wave::kRows;
    // P of 16 rows is due when their PV starts, and their row maxes follow their QK.
    constexpr int kFirstRowsDue = (kQkMmas * Softmax::kExpOps - 1) / Softmax::LastExpOp(kRowPairs);
    constexpr Window kExp = {0, Min(kMmas - kValueFragments, kFirstRowsDue), Softmax::kExpOps};
    constexpr Window kRowSum = {kExp.GapOf(Softmax::LastExpOp(1)), kMmas, Softmax::kPairs};
    constexpr Window kRowMax = {kKeyFragments + 2, kMmas,
                                kConfig.IsGeneral() ? 0 : Softmax::kPairs};
    static_assert(kExp.GapOf(Softmax::LastExpOp(kRowPairs)) < kQkMmas);
    static_assert(kExp.GapOf(Softmax::LastExpOp(Softmax::kPairs)) <=
                  kRowSum.GapOf(Softmax::kPairs - 1));
    static_assert(kConfig.IsGeneral() || kRowMax.GapOf(Softmax::kPairs - kRowPairs) >= kQkMmas);
    constexpr int kBarrierDone = kQkMmas / 2;

    wave_.MaskAndRescale(kParity);
    Softmax& softmax = wave_.softmax;
    InterleaveExactly<kMmas>(
        [&](int i) { Multiply(kParity, i); },
        Spread<0, 1, kStartsStage>([&](int) { ring.Signal(); }),
        Spread<0, kQkMmas * 3 / 4, 2 * kValueFragments>([&](int i) { ReadValues(kParity, i); }),
        Spread<kBarrierDone, kBarrierDone + 1, kStartsStage>([](int) { WaitBarrier(); }),
        Spread<kBarrierDone, kMmas, kStartsStage ? Ring::kFills : 0>([&](int i) { ring.Fill(i); }),
        Spread<kQkMmas - 2, kQkMmas, kStartsStage>([&](int) { NextSlot(key_slot_, key_address_); }),
        Spread<kQkMmas, kMmas - kPvMmas / 4, 2 * kKeyFragments>(
            [&](int i) { ReadKeys(kParity, i); }),
        Spread<kMmas - 2, kMmas, kEndsStage>([&](int) { NextSlot(value_slot_, value_address_); }),
        Spread<kExp>([&](int i) { softmax.Exp(wave_.scores[kParity], i); }),
        Spread<kRowSum>([&](int i) { softmax.UpdateRowSum(i); }),
        Spread<kRowMax>([&](int i) { wave_.TakePair(1 - kParity, i); }));
    if (kEndsStage) ring.Advance();
  }

 private:
  static LOCKSTEP_DEVICE void NextSlot(int& slot, LdsAddress& address) {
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
    if (i < kQkMmas) {
      const int row = i / kKeyFragments;
      const int fragment = i % kKeyFragments;
      auto& scores = wave_.scores[1 - parity].tiles[row][fragment % 2];
      scores =
          Wave::QkMma::Multiply(keys_[fragment], OperandOf<32>(wave_.queries[row], fragment / 2),
                                fragment < 2 ? typename Mma::Accumulator{} : scores);
    } else {
      const int row = (i - kQkMmas) / kValueFragments;
      const int fragment = (i - kQkMmas) % kValueFragments;
      auto& acc_o = wave_.acc_o.tiles[row][fragment];
      acc_o = Mma::Multiply(values_[fragment], wave_.softmax.template Probs<32>(row), acc_o);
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
  const AttentionWork work = FindAttentionWork<kConfig, kWaveSize, kXcds>(params);
  if (work.IsSpare()) return;
  const LdsAddress lds = AllocateLds<AttentionLdsBytes(kConfig)>();
  AttentionWave<kConfig, Wmma<kConfig.type>, AttentionOps<kConfig.type>> wave(params, work);

  if (work.Iterations() > 0) {
    Ring ring(params, work, lds);
    wave.LoadQueries();
    ring.Prime();
    if (int iterations = wave.Iterations(); iterations > 0) {
      AttentionLoop<kConfig> loop(wave, lds);
      loop.Prologue();
#pragma nounroll
      do {
        loop.template Step<0>(ring);
        loop.template Step<1>(ring);
      } while (--iterations > 0);
    }
#pragma nounroll
    for (int left = (work.Iterations() - wave.Iterations()) * 2 / kConfig.StageBlocks(); left > 0;
         --left) {
      ring.Signal();
      WaitBarrier();
      ring.FillStage();
    }
    ring.Drain();  // No copy may land after the workgroup has given up its LDS.
  }
  StoreOrRedo<OutputOrder>(wave, work);
}

template <AttentionConfig kConfig>
  requires(kConfig.tile.streams)
LOCKSTEP_DEVICE void AttentionWorkgroup(const AttentionParams& params) {
  StreamingWorkgroup<kConfig, Wmma<kConfig.type>, AttentionOps<kConfig.type>, kXcds>(params);
}

template <AttentionConfig kConfig>
  requires(kConfig.IsLatent())
LOCKSTEP_DEVICE void AttentionWorkgroup(const AttentionParams& params) {
  LatentWorkgroup<kConfig, Wmma<kConfig.type>, AttentionOps<kConfig.type>, LatentValues, kXcds>(
      params);
}

}  // namespace lockstep::gfx1250
