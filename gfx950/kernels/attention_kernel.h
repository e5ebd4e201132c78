// Attention on gfx950. K and V stream straight into a ring of LDS slots, and every wave copies its
// share of each. A wave has 32 rows and 32x32x16 MFMAs. A step runs the next block's QK and then
// this block's PV, with this block's softmax between the MFMAs.
//
// The softmax fills most gaps. So two waves that share a SIMD ping-pong: one multiplies while the
// other reads and copies, and they trade roles at each barrier. Otherwise a wave interleaves it
// all, and one barrier a stage frees the oldest slot and publishes a new one.
#pragma once

#include <cstdint>

#include "common/device/builtins.h"
#include "common/device/interleave.h"
#include "common/device/layout.h"
#include "common/ops/attention/config.h"
#include "common/ops/attention/kernel/careful.h"
#include "common/ops/attention/kernel/find_work.h"
#include "common/ops/attention/kernel/kv_rows.h"
#include "common/ops/attention/kernel/latent.h"
#include "common/ops/attention/kernel/stream.h"
#include "common/ops/attention/kernel/wave.h"
#include "common/ops/attention/kernel/work.h"
#include "gfx950/kernels/attention_config.h"
#include "gfx950/kernels/attention_loaders.h"
#include "gfx950/kernels/attention_ops.h"
#include "gfx950/kernels/chip.h"
#include "gfx950/kernels/isa.h"

namespace lockstep::gfx950 {

// With 64 channels, fp8 queries or options the vector unit is the limit, and both waves should feed
// it.
constexpr bool IsPingPong(const AttentionConfig& config) {
  return config.tile.waves == 8 && config.qk_dim > 64 && !config.IsGeneral() && !config.tile.caps &&
         config.qk_type == config.type;
}

LOCKSTEP_DEVICE void PingPongBarrier() {
  Barrier();
  SchedBarrier();
}

// Without ping-pong, the wave that is less far into the iteration gets priority. Otherwise the
// older would hurry to the barrier and leave the other to run alone, with nothing to fill its gaps.
LOCKSTEP_DEVICE void SetPriority(int quarter) {
  if (quarter == 0) __builtin_amdgcn_s_setprio(3);
  if (quarter == 1) __builtin_amdgcn_s_setprio(2);
  if (quarter == 2) __builtin_amdgcn_s_setprio(1);
  if (quarter == 3) __builtin_amdgcn_s_setprio(0);
}

// Fills the ring. A stage takes StartStage() or WaitForCopies(), each op of Fill(), and Advance().
template <AttentionConfig kConfig>
class KvRing {
  using Keys = LoaderOf<kConfig, KvSide::kKeys>;
  using Values = LoaderOf<kConfig, KvSide::kValues>;
  static constexpr int kSlots = AttentionSlots(kConfig);
  static constexpr bool kKeysLead = kConfig.StageBlocks() == 1;

 public:
  static constexpr int kSlotBytes = AttentionSlotBytes(kConfig);
  static constexpr int kValuesInSlot = kConfig.tile.stage_keys * kConfig.RowBytes(KvSide::kKeys);
  static constexpr int kFills = 2 * Max(Keys::kFills, Values::kFills);

  LOCKSTEP_DEVICE KvRing(const AttentionParams& params, const AttentionWork& work, LdsAddress ring)
      : keys_(params, work), values_(params, work), ring_(ring) {}

  static LOCKSTEP_DEVICE int After(int slot) {
    return slot == (kSlots - 1) * kSlotBytes ? 0 : slot + kSlotBytes;
  }

  // K and V alternate, which keeps each op away from the one that it depends on.
  LOCKSTEP_DEVICE void Fill(int op) {
    if (op % 2 == 0 && op / 2 < Keys::kFills)
      keys_.Fill(op / 2, ring_ + (kKeysLead ? After(slot_) : slot_));
    if (op % 2 == 1 && op / 2 < Values::kFills) values_.Fill(op / 2, ring_ + slot_ + kValuesInSlot);
  }

  LOCKSTEP_DEVICE void Advance() {
    keys_.Advance();
    values_.Advance();
    slot_ = After(slot_);
  }

  LOCKSTEP_DEVICE void FillStage() {
    Unroll<kFills>([&](int op) { Fill(op); });
    Advance();
  }

  LOCKSTEP_DEVICE void FillQuarter(int quarter) {
    Unroll<kFills>([&](int op) {
      if ((op + 1) * 4 / (kFills + 1) == quarter) Fill(op);
    });
  }

  // Leaves one slot empty, as a stage finds it.
  LOCKSTEP_DEVICE void Prime() {
    keys_.Advance();
    values_.Advance();
    if constexpr (kKeysLead) {
      Unroll<Keys::kFills>([&](int op) { keys_.Fill(op, ring_); });
      keys_.Advance();
    }
#pragma nounroll
    for (int slot = 0; slot < kSlots - 1; ++slot) FillStage();
  }

  // Waits until only the latest kPending stages may still be landing.
  template <int kPending = kSlots - 1 - kStagesRead>
  static LOCKSTEP_DEVICE void WaitForCopies() {
    if constexpr (!kConfig.Converts()) WaitVmem<kPending*(Keys::kLoads + Values::kLoads)>();
  }

  // The same for every wave. Their LDS accesses are done but for the latest kReads, which must be
  // reads of a slot that is not about to be filled.
  template <int kPending, int kReads>
  static LOCKSTEP_DEVICE void SyncStage() {
    WaitForCopies<kPending>();
    WaitLds<kReads>();
    Barrier();
  }

  template <int kReads>
  static LOCKSTEP_DEVICE void StartStage() {
    SyncStage<kSlots - 1 - kStagesRead, kReads>();
  }

 private:
  Keys keys_;
  Values values_;
  LdsAddress ring_;
  int slot_ = 0;
};

template <AttentionConfig kConfig>
class AttentionLoop {
  using Mma = Mfma<kConfig.type, 32>;
  using Wave = AttentionWave<kConfig, Mma, AttentionOps<kConfig.type>>;
  using Softmax = Wave::Softmax;
  using Ring = KvRing<kConfig>;
  static constexpr TileLayout kKeyPanel = KeyPanel(kConfig.tile.stage_keys);
  static constexpr TileLayout kValuePanel = ValuePanel(kConfig.tile.stage_keys);
  static constexpr int kBlockBytes = kBlockKeys * kPanelBytes;

  // MFMA i takes fragment i. Without ping-pong, that is read kAhead MFMAs before. One on fp8
  // takes two fragments and twice as long, so it counts as two.
  static constexpr int kQkMmas = Wave::kChunks;
  static constexpr int kValueTiles = kConfig.v_dim / 32;
  static constexpr int kMmas = kQkMmas + 2 * kValueTiles;
  static constexpr int kAhead = 4;

 public:
  LOCKSTEP_DEVICE AttentionLoop(Wave& wave, LdsAddress ring) : wave_(wave) {
    const int lane = LaneId<kWaveSize>();
    const int key = ring + kKeyPanel.Offset({lane % 32, lane / 32 * kChunkBytes});
    Unroll<4>([&](int i) { key_address_[i] = Opaque(kKeyPanel.Advance(key, {0, 32 * i})); });
    const int value = ring + Ring::kValuesInSlot + kValuePanel.Offset(TransposingSource(lane));
    Unroll<2>([&](int i) { value_address_[i] = Opaque(kValuePanel.Advance(value, {0, 64 * i})); });
  }

  // Runs QK of block 0. Without ping-pong, it also starts to read the keys of block 1.
  LOCKSTEP_DEVICE void Prologue() {
    Unroll<kQkMmas>([&](int i) { fragments_[i] = ReadKeys(0, i); });
    Unroll<kQkMmas>([&](int i) { Multiply(1, i); });
    if constexpr (!IsPingPong(kConfig)) Unroll<kAhead>([&](int i) { ReadAhead(1, i); });
    if constexpr (!kConfig.IsGeneral()) wave_.TakePairs(0);
  }

  LOCKSTEP_DEVICE void Iteration(Ring& ring) {
    if constexpr (IsPingPong(kConfig)) {
      PingPongStep<0>(ring);
      PingPongStep<1>(ring);
    } else {
      InterleavedStep<0>(ring);
      InterleavedStep<1>(ring);
    }
  }

  // For a wave that has nothing left to multiply.
  static LOCKSTEP_DEVICE void LoadOnly(Ring& ring) {
    constexpr int kBarriers = IsPingPong(kConfig) ? 8 : 1;
    Ring::template StartStage<0>();
    ring.FillStage();
    Unroll<kBarriers - 1>([](int) { PingPongBarrier(); });
  }

 private:
  // The step of block j has four clusters, each of which ends at a barrier:
  //   waves 0-3  | read K(j + 1) | QK(j + 1)     | read V(j) | PV(j)     |
  //   waves 4-7  | PV(j - 1)     | read K(j + 1) | QK(j + 1) | read V(j) | PV(j)
  // Each read also issues a quarter of a stage's copies. The softmax runs under the MFMAs, and the
  // roles change as soon as the last of those has begun.
  template <int kParity>
  LOCKSTEP_DEVICE void PingPongStep(Ring& ring) {
    static_assert(kConfig.StageBlocks() == 2);
    // Three ops fill a gap. Each half of P is due when the values of its 16 keys are.
    constexpr Window kExp = {0, kMmas - kValueTiles - 1, Softmax::kDenseExpOps};
    static_assert(kExp.GapOf(Softmax::LastDenseExpOp(Softmax::kPairs / 2)) < kQkMmas);

    // Read K.
    Unroll<kQkMmas>([&](int i) { Read(kParity, i); });
    SchedBarrier();
    if (kParity == 0) Ring::WaitForCopies();
    ring.FillQuarter(2 * kParity);
    wave_.MaskAndRescale(kParity);
    WaitLds();
    PingPongBarrier();

    Softmax& softmax = wave_.softmax;
    InterleaveExactly<kMmas>(
        [&](int i) { Multiply(kParity, i); },
        // QK. The exponentials last into PV.
        Spread<kExp>([&](int i) { softmax.Exp(wave_.scores[kParity], Softmax::ExpOpOfDense(i)); }),
        RightAfter<kQkMmas - 1>([] { PingPongBarrier(); }),
        // Read V.
        At<kQkMmas - 1>([&]() __attribute__((always_inline, flatten)) {
          SchedBarrier();
          UnrollRange<kQkMmas, kMmas>([&](int i) { Read(kParity, i); });
          SchedBarrier();
          ring.FillQuarter(2 * kParity + 1);
          WaitLds();
          PingPongBarrier();
        }),
        // PV.
        Spread<kExp.to, kMmas, Softmax::kPairs>([&](int i) { softmax.UpdateRowSum(i); }),
        Spread<kExp.to, kMmas, Softmax::kPairs>([&](int i) { wave_.TakePair(1 - kParity, i); }),
        At<kMmas - 3>([&] {
          kParity == 0 ? NextSlot(key_slot_, key_address_) : NextSlot(value_slot_, value_address_);
        }),
        RightAfter<kMmas - 1>([] { PingPongBarrier(); }));
    if (kParity == 1) ring.Advance();
  }

  // The step of block j. Only a stage's first has the barrier and the copies.
  //   MFMA     |            QK(j + 1)            |              PV(j)              |
  //   reads    | barrier | K(j + 1), then V(j)                      | K(j + 2)     |
  //   copies             | into the slot that the barrier freed                    |
  //   softmax  | exp(j)                                           | row sum(j)     |
  //                                                | row max(j + 1)                |
  template <int kParity>
  LOCKSTEP_DEVICE void InterleavedStep(Ring& ring) {
    constexpr bool kStartsStage = kParity % kConfig.StageBlocks() == 0;
    constexpr bool kEndsStage = (kParity + 1) % kConfig.StageBlocks() == 0;
    // Each half of P is due when the values of its 16 keys are.
    constexpr int kFirstHalfDue =
        (kQkMmas * Softmax::kExpOps - 1) / Softmax::LastExpOp(Softmax::kPairs / 2);
    constexpr Window kExp = {0, Min(kMmas - kValueTiles, kFirstHalfDue), Softmax::kExpOps};
    static_assert(kExp.GapOf(Softmax::LastExpOp(Softmax::kPairs / 2)) < kQkMmas);
    constexpr int kQkDone = kQkMmas + 2;  // The last QK has left the matrix unit.

    wave_.MaskAndRescale(kParity);
    Softmax& softmax = wave_.softmax;
    InterleaveExactly<kMmas>(
        [&](int i) { Multiply(kParity, i); },
        Spread<0, 1, kStartsStage>([](int) { Ring::template StartStage<kAhead>(); }),
        Spread<0, kMmas, (kConfig.tile.waves > 4 ? 2 : 0)>(
            [](int i) { SetPriority(2 * kParity + i); }),
        Spread<0, kMmas - kAhead, kMmas - kAhead>([&](int i) { Read(kParity, kAhead + i); }),
        Spread<kMmas - kAhead, kMmas, kAhead>([&](int i) { ReadAhead(kParity, i); }),
        Spread<1, kMmas, kStartsStage ? Ring::kFills : 0>([&](int i) { ring.Fill(i); }),
        Spread<kExp>([&](int i) { softmax.Exp(wave_.scores[kParity], i); }),
        Spread<kExp.to - 1, kMmas, Softmax::kPairs>([&](int i) { softmax.UpdateRowSum(i); }),
        Spread<kQkDone, kMmas, kConfig.IsGeneral() ? 0 : Softmax::kPairs>(
            [&](int i) { wave_.TakePair(1 - kParity, i); }),
        Spread<kMmas - 1, kMmas, kEndsStage>([&](int) { NextSlot(value_slot_, value_address_); }));
    if (kEndsStage) ring.Advance();
  }

  template <int kCount>
  static LOCKSTEP_DEVICE void NextSlot(int& slot, LdsAddress (&addresses)[kCount]) {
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

  // A lane's P is that of two runs of four keys, eight keys apart.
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
    const int value = i - kQkMmas;
    fragments_[i] = value < 0 ? ReadKeys(1 - parity, i)
                              : ReadValues(parity, value / kValueTiles, value % kValueTiles);
  }

  // The first keys of the next block of that parity.
  LOCKSTEP_DEVICE void ReadAhead(int parity, int i) {
    if (i == 0 && BlockOffset(parity) == 0) NextSlot(key_slot_, key_address_);
    fragments_[i] = ReadKeys(parity, i);
  }

  LOCKSTEP_DEVICE void Multiply(int parity, int i) {
    if (i < kQkMmas) {
      constexpr int kBytes = Wave::QkMma::kOperandBytes;
      if (i * kChunkBytes % kBytes != 0) return;
      const int operand = i * kChunkBytes / kBytes;
      auto& scores = wave_.scores[1 - parity].tiles[0][0];
      scores = Wave::QkMma::Multiply(OperandOf<kBytes>(fragments_, operand),
                                     OperandOf<kBytes>(wave_.queries[0], operand),
                                     i == 0 ? typename Mma::Accumulator{} : scores);
    } else {
      auto& acc_o = wave_.acc_o.tiles[0][(i - kQkMmas) % kValueTiles];
      acc_o = Mma::Multiply(fragments_[i],
                            wave_.softmax.template Probs<16>((i - kQkMmas) / kValueTiles), acc_o);
    }
  }

  Wave& wave_;
  Words<16> fragments_[kMmas];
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
  const AttentionWork work = FindAttentionWork<kConfig, kWaveSize, kXcds>(params);
  if (work.IsSpare()) return;
  const LdsAddress lds = AllocateLds<AttentionLdsBytes(kConfig)>();
  AttentionWave<kConfig, Mfma<kConfig.type, 32>, AttentionOps<kConfig.type>> wave(params, work);

  if (work.Iterations() > 0) {
    Ring ring(params, work, lds);
    wave.LoadQueries();
    ring.Prime();
    Ring::template SyncStage<AttentionSlots(kConfig) - kStagesRead, 0>();
    // Waves 4 to 7 share their SIMDs with waves 0 to 3, and stay one cluster behind them.
    const bool lags = work.wave >= 4;
    if (int iterations = wave.Iterations(); iterations > 0) {
      AttentionLoop<kConfig> loop(wave, lds);
      loop.Prologue();
      if (IsPingPong(kConfig) && lags) PingPongBarrier();
#pragma nounroll
      do {
        loop.Iteration(ring);
      } while (--iterations > 0);
    } else if (IsPingPong(kConfig) && lags) {
      PingPongBarrier();
    }
#pragma nounroll
    for (int left = (work.Iterations() - wave.Iterations()) * 2 / kConfig.StageBlocks(); left > 0;
         --left)
      AttentionLoop<kConfig>::LoadOnly(ring);
    if (IsPingPong(kConfig) && !lags) PingPongBarrier();
    WaitVmem<0>();  // No load may land after the workgroup has given up its LDS.
  }
  StoreOrRedo<OutputOrder>(wave, work);
}

template <AttentionConfig kConfig>
  requires(kConfig.tile.streams)
LOCKSTEP_DEVICE void AttentionWorkgroup(const AttentionParams& params) {
  StreamingWorkgroup<kConfig, Mfma<kConfig.type, 16>, AttentionOps<kConfig.type>, kXcds>(params);
}

template <AttentionConfig kConfig>
  requires(kConfig.IsLatent())
LOCKSTEP_DEVICE void AttentionWorkgroup(const AttentionParams& params) {
  LatentWorkgroup<kConfig, Mfma<kConfig.type, 16>, AttentionOps<kConfig.type>, LatentValues, kXcds>(
      params);
}

}  // namespace lockstep::gfx950
