// Attention on gfx942. A wave has 32 rows and 32x32x8 MFMAs. For each block of keys it runs the
// next block's q.k and then this block's p.v, with this block's softmax and all reads between them.
//
// LDS holds only two slots, each with the K and the V that one such step reads, so registers are
// the queue: every wave fetches its share two steps before it writes it, and transposes V on the
// way. One barrier a step swaps the slots. Reads run far enough ahead that MFMAs cover it.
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
#include "gfx942/attention_config.h"
#include "gfx942/attention_streams.h"
#include "gfx942/chip.h"
#include "gfx942/isa.h"
#include "gfx942/lanes.h"

namespace lockstep::gfx942 {

template <DataType kType>
struct SoftmaxSteps {
  static constexpr bool kPackedMath = false;
  static LOCKSTEP_DEVICE auto Pair(float value) { return PairAcross<32>(value); }
  static LOCKSTEP_DEVICE bool Any(bool condition) { return AnyLane(condition); }

  // bf16 takes half the instructions without the test for NaN. The carry would spoil only a NaN
  // whose upper fraction bits are all ones and whose lower ones are not zero; none arises here.
  static LOCKSTEP_DEVICE uint32_t Narrow(float low, float high) {
    if constexpr (kType == DataType::kF16) return NarrowPair<kType>(low, high);
    const auto rounded = [](float value) {
      const auto bits = BitCast<uint32_t>(value);
      return bits + 0x7FFF + (bits >> 16 & 1);
    };
    return PickBytes(rounded(low), rounded(high), 0x07060302);
  }
};

// The kSpan channels that one lane transposed go to the same row of kSpan MFMAs. A lane gets runs
// of four rows, and so of 4 * kSpan channels.
template <int kSpan>
struct OutputOrder {
  static constexpr int Channel(int run, int group) {
    return run / (2 * kSpan) * 32 * kSpan + (8 * RowRun(run) + 4 * group) * kSpan + Within(run, 0);
  }
  static constexpr int Value(int run, int i) {
    const int tile = run / (2 * kSpan) * kSpan + Within(run, i) % kSpan;
    return 16 * tile + 4 * RowRun(run) + Within(run, i) / kSpan;
  }

 private:
  static constexpr int RowRun(int run) { return run / (kSpan / 2) % 4; }
  static constexpr int Within(int run, int i) { return run % (kSpan / 2) * 8 + i; }
};

// Fills the slots. During the step of parity p, it writes slot 1 - p from register set p.
template <AttentionConfig kConfig>
class KvSlots {
  using Keys = KvStream<kConfig, KvSide::kKeys>;
  using Values = KvStream<kConfig, KvSide::kValues>;

 public:
  static constexpr int kCommits = Keys::kCommits + Values::kCommits;
  static constexpr int kFetches = Keys::kFetches + Values::kFetches;
  static constexpr int KeysOf(int slot) { return slot * AttentionSlotBytes(kConfig); }
  static constexpr int ValuesOf(int slot) { return KeysOf(slot) + KeyBlock(kConfig).Bytes(); }

  LOCKSTEP_DEVICE KvSlots(const AttentionParams& params, const AttentionWork& work, LdsAddress lds)
      : keys_(params, work), values_(params, work), lds_(lds) {}

  // Leaves the first keys in slot 1, and slot 0 and both sets as the first step finds them.
  LOCKSTEP_DEVICE void Prime() {
    Advance();
    FetchAll(keys_, 2);
    Unroll<3>([&](int i) {
      FetchAll(keys_, (i + 3) % kRegisterSets);
      FetchAll(values_, (i + 3) % kRegisterSets);
    });
    Unroll<Keys::kCommits>([&](int part) { keys_.Commit(2, part, lds_ + KeysOf(1)); });
    Unroll<kCommits>([&](int part) { Commit(3, part); });
  }

  LOCKSTEP_DEVICE void Commit(int set, int part) {
    const int slot = 1 - set % 2;
    part < Keys::kCommits ? keys_.Commit(set, part, lds_ + KeysOf(slot))
                          : values_.Commit(set, part - Keys::kCommits, lds_ + ValuesOf(slot));
  }

  // The values' addresses go between the keys' address and its use.
  LOCKSTEP_DEVICE void Fetch(int set, int part) {
    if (part == 0) {
      keys_.Fetch(set, 0);
    } else {
      part <= Values::kFetches ? values_.Fetch(set, part - 1)
                               : keys_.Fetch(set, part - Values::kFetches);
    }
  }

  LOCKSTEP_DEVICE void Advance() {
    keys_.Advance();
    values_.Advance();
  }

  static LOCKSTEP_DEVICE void Swap() {
    WaitLds();
    Barrier();
  }

  // A step of a wave that has nothing to multiply.
  LOCKSTEP_DEVICE void FeedOnly(int parity) {
    Unroll<kCommits>([&](int part) { Commit(parity, part); });
    Unroll<kFetches>([&](int part) { Fetch(parity, part); });
    Advance();
    Swap();
  }

 private:
  template <typename Stream>
  static LOCKSTEP_DEVICE void FetchAll(Stream& stream, int set) {
    Unroll<Stream::kFetches>([&](int part) { stream.Fetch(set, part); });
    stream.Advance();
  }

  Keys keys_;
  Values values_;
  LdsAddress lds_;
};

template <AttentionConfig kConfig>
class AttentionLoop {
  using Matrix = Mfma<kConfig.type, 32>;
  using Wave = AttentionWave<kConfig, Matrix, SoftmaxSteps<kConfig.type>>;
  using Softmax = Wave::Softmax;
  using Slots = KvSlots<kConfig>;
  static constexpr TileLayout kKeys = KeyBlock(kConfig);
  static constexpr TileLayout kValues = ValueBlock(kConfig);

  // Each read serves two multiplies: the next 16 channels of the keys, or 8 keys of 64 channels.
  static constexpr int kScoreSteps = kConfig.qk_dim / 8;
  static constexpr int kValueTiles = kConfig.v_dim / 32;
  static constexpr int kSteps = kScoreSteps + 4 * kValueTiles;
  static constexpr int kReads = kSteps / 2;
  static constexpr int kAhead = 3;

 public:
  LOCKSTEP_DEVICE AttentionLoop(Wave& wave, LdsAddress lds) : wave_(wave) {
    const int lane = LaneId<kWaveSize>();
    const int key = lds + kKeys.Offset({lane % 32, lane / 32 * kChunkBytes});
    Unroll<4>([&](int i) { key_address_[i] = Opaque(kKeys.Advance(key, {0, 32 * i})); });
    value_address_ = Opaque(lds + kValues.Offset({lane / 32, lane % 32 * kChunkBytes}));
  }

  // Scores block 0, gives up its slot, and starts to read the keys of block 1.
  LOCKSTEP_DEVICE void Start() {
    Unroll<kScoreSteps / 2>([&](int i) { Read(1, i); });
    Slots::Swap();
    Unroll<kScoreSteps>([&](int i) { Multiply(1, i); });
    Unroll<kAhead>([&](int i) { Read(0, i); });
    if constexpr (!kConfig.IsGeneral()) wave_.FindPeaks(0);
  }

  template <int kParity>
  LOCKSTEP_DEVICE void Block(Slots& slots) {
    // Each quarter of the weights is due when the values of its 8 keys are.
    constexpr Window kWeigh = {0, kSteps - kValueTiles, Softmax::kWeighSteps};
    static_assert(kWeigh.GapOf(Softmax::LastStepOf(2)) < kScoreSteps &&
                  kWeigh.GapOf(Softmax::LastStepOf(6)) < kScoreSteps + 2 * kValueTiles);
    constexpr int kScored = kScoreSteps + 2;  // The last q.k has left the matrix unit.
    constexpr int kSwap = kSteps - 2 * kAhead;
    constexpr int kCommitted = kSteps * 3 / 8;

    wave_.Admit(kParity);
    Softmax& softmax = wave_.softmax;
    InterleaveExactly<kSteps>(
        [&](int i) { Multiply(kParity, i); },
        Spread<0, kSwap - 3, kReads - kAhead>([&](int i) { Read(kParity, kAhead + i); }),
        Spread<1, kCommitted, Slots::kCommits>([&](int i) { slots.Commit(kParity, i); }),
        Spread<kCommitted, kSwap, Slots::kFetches>([&](int i) { slots.Fetch(kParity, i); }),
        At<kSwap>([] { Slots::Swap(); }),
        Spread<kSwap, kSteps, kAhead>([&](int i) { Read(1 - kParity, i); }),
        Spread<kWeigh.from, kWeigh.to, kWeigh.items>(
            [&](int i) { softmax.Weigh(wave_.scores[kParity], i); }),
        Spread<kWeigh.to - 1, kSteps, Softmax::kPairs>([&](int i) { softmax.AddUp(i); }),
        Spread<kScored, kSteps, kConfig.IsGeneral() ? 0 : Softmax::kPairs>(
            [&](int i) { softmax.FindPeak(wave_.scores[1 - kParity], i); }));
    slots.Advance();
  }

 private:
  LOCKSTEP_DEVICE void Read(int slot, int i) {
    const int value = i - kScoreSteps / 2;
    const Coord at = {value / (kValueTiles / 2) * 2, value % (kValueTiles / 2) * 32 * kChunkBytes};
    fragments_[i] = ReadLds<kChunkBytes>(
        value < 0 ? key_address_[i % 4] + Slots::KeysOf(slot) + i / 4 * 128
                  : value_address_ + Slots::ValuesOf(slot) + kValues.Offset(at));
  }

  LOCKSTEP_DEVICE void Multiply(int parity, int i) {
    const Words<8> fragment = Part<8>(fragments_[i / 2], i % 2);
    if (i < kScoreSteps) {
      auto& scores = wave_.scores[1 - parity].sums[0][0];
      scores = Matrix::Multiply(fragment, Part<8>(wave_.queries[0][i / 2], i % 2),
                                i == 0 ? typename Matrix::Sums{} : scores);
    } else {
      auto& output = wave_.output.sums[0][(i - kScoreSteps) % kValueTiles];
      output = Matrix::Multiply(
          fragment, wave_.softmax.template Weights<8>((i - kScoreSteps) / kValueTiles), output);
    }
  }

  Wave& wave_;
  Words<16> fragments_[kReads];
  LdsAddress key_address_[4];  // One for each way in which the swizzle moves a lane's reads.
  LdsAddress value_address_;
};

template <AttentionConfig kConfig>
LOCKSTEP_DEVICE void AttentionWorkgroup(const AttentionParams& params) {
  static_assert(kConfig.tile.stage_keys == kBlockKeys && AttentionLdsBytes(kConfig) <= kLdsBytes);
  const AttentionWork work = FindAttentionWork<kConfig.Rows(), kWaveSize>(params);
  if (work.IsSpare()) return;
  const LdsAddress lds = AllocateLds<AttentionLdsBytes(kConfig)>();
  AttentionWave<kConfig, Mfma<kConfig.type, 32>, SoftmaxSteps<kConfig.type>> wave(params, work);

  if (work.Rounds() > 0) {
    KvSlots<kConfig> slots(params, work, lds);
    wave.LoadQueries();
    slots.Prime();
    slots.Swap();
    if (int rounds = wave.Rounds(); rounds > 0) {
      AttentionLoop<kConfig> loop(wave, lds);
      loop.Start();
#pragma nounroll
      do {
        loop.template Block<0>(slots);
        loop.template Block<1>(slots);
      } while (--rounds > 0);
    } else {
      slots.Swap();
    }
#pragma nounroll
    for (int left = work.Rounds() - wave.Rounds(); left > 0; --left) {
      Unroll<2>([&](int parity) { slots.FeedOnly(parity); });
    }
  }
  StoreOrRedo<OutputOrder<PlanOf(kConfig, KvSide::kValues).piece_channels>>(wave, work);
}

}  // namespace lockstep::gfx942
