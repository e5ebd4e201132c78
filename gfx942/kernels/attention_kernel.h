// Attention on gfx942. A wave has 32 rows and 32x32x8 MFMAs. A step runs the next block's QK and
// then this block's PV, with this block's softmax and all LDS reads between the MFMAs.
//
// LDS holds only two slots, each with the K and the V that one step reads, so registers are the
// queue: every wave fetches its share two steps before it writes it, and transposes V on the way.
// One barrier a step swaps the slots. Reads run far enough ahead that MFMAs cover it.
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
#include "gfx942/kernels/attention_config.h"
#include "gfx942/kernels/attention_loaders.h"
#include "gfx942/kernels/attention_ops.h"
#include "gfx942/kernels/chip.h"
#include "gfx942/kernels/isa.h"

namespace lockstep::gfx942 {

// Fills the slots. During the step of parity p, it writes slot 1 - p from register set p.
template <AttentionConfig kConfig>
class KvSlots {
  using Keys = LoaderOf<kConfig, KvSide::kKeys>;
  using Values = LoaderOf<kConfig, KvSide::kValues>;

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
    Unroll<Keys::kCommits>([&](int op) { keys_.Commit(2, op, lds_ + KeysOf(1)); });
    Unroll<kCommits>([&](int op) { Commit(3, op); });
  }

  LOCKSTEP_DEVICE void Commit(int set, int op) {
    const int slot = 1 - set % 2;
    op < Keys::kCommits ? keys_.Commit(set, op, lds_ + KeysOf(slot))
                        : values_.Commit(set, op - Keys::kCommits, lds_ + ValuesOf(slot));
  }

  // The values' addresses go between the keys' address and its use.
  LOCKSTEP_DEVICE void Fetch(int set, int op) {
    if (op == 0) {
      keys_.Fetch(set, 0);
    } else {
      op <= Values::kFetches ? values_.Fetch(set, op - 1) : keys_.Fetch(set, op - Values::kFetches);
    }
  }

  LOCKSTEP_DEVICE void Advance() {
    keys_.Advance();
    values_.Advance();
  }

  // A step of a wave that has nothing to multiply.
  LOCKSTEP_DEVICE void LoadOnly(int parity) {
    Unroll<kCommits>([&](int op) { Commit(parity, op); });
    Unroll<kFetches>([&](int op) { Fetch(parity, op); });
    Advance();
    LdsBarrier();
  }

 private:
  template <typename Loader>
  static LOCKSTEP_DEVICE void FetchAll(Loader& loader, int set) {
    Unroll<Loader::kFetches>([&](int op) { loader.Fetch(set, op); });
    loader.Advance();
  }

  Keys keys_;
  Values values_;
  LdsAddress lds_;
};

template <AttentionConfig kConfig>
class AttentionLoop {
  using Mma = Mfma<kConfig.type, 32>;
  using Wave = AttentionWave<kConfig, Mma, AttentionOps<kConfig.type>>;
  using Softmax = Wave::Softmax;
  using Slots = KvSlots<kConfig>;
  static constexpr TileLayout kKeys = KeyBlock(kConfig);
  static constexpr TileLayout kValues = ValueBlock(kConfig);

  // Each read serves two MFMAs: the next 32 bytes of the keys, or 8 keys of 64 channels.
  static constexpr int kQkMmas = 2 * Wave::kChunks;
  static constexpr int kValueTiles = kConfig.v_dim / 32;
  static constexpr int kMmas = kQkMmas + 4 * kValueTiles;
  static constexpr int kReads = kMmas / 2;
  static constexpr int kAhead = 3;

  // An MFMA of PV takes a quarter of the keys. An odd last tile takes two quarters in a row.
  struct Pv {
    int quarter;
    int tile;
  };
  static constexpr int kPairedTiles = kValueTiles / 2 * 2;
  static constexpr Pv PvAt(int i) {
    const int first = i / (2 * kValueTiles) * 2;
    i %= 2 * kValueTiles;
    return i < 2 * kPairedTiles ? Pv{first + i / kPairedTiles, i % kPairedTiles}
                                : Pv{first + i % 2, kPairedTiles};
  }
  static constexpr int FirstMmaOf(int quarter) {
    return kQkMmas + quarter / 2 * 2 * kValueTiles + quarter % 2 * kPairedTiles;
  }

 public:
  LOCKSTEP_DEVICE AttentionLoop(Wave& wave, LdsAddress lds) : wave_(wave) {
    const int lane = LaneId<kWaveSize>();
    const int key = lds + kKeys.Offset({lane % 32, lane / 32 * kChunkBytes});
    Unroll<4>([&](int i) { key_address_[i] = Opaque(kKeys.Advance(key, {0, 32 * i})); });
    value_address_ = Opaque(lds + kValues.Offset({lane / 32, lane % 32 * kChunkBytes}));
    const int channel = 32 * kPairedTiles + (lane & 19) + (lane >> 1 & 4) + (lane << 1 & 8);
    odd_tile_address_ = Opaque(lds + kValues.Offset({lane / 32, channel * 8}));
  }

  // Runs QK of block 0, gives up its slot, and starts to read the keys of block 1.
  LOCKSTEP_DEVICE void Prologue() {
    Unroll<kQkMmas / 2>([&](int i) { Read(1, i); });
    LdsBarrier();
    Unroll<kQkMmas>([&](int i) { Multiply(1, i); });
    Unroll<kAhead>([&](int i) { Read(0, i); });
    if constexpr (!kConfig.IsGeneral()) wave_.TakePairs(0);
  }

  // The step of block j:
  //   MFMA     |          QK(j + 1)          |                  PV(j)                  |
  //   reads    | K(j + 1), then V(j)                              | barrier | K(j + 2) |
  //   copies   | registers to other slot | memory to registers    |
  //   softmax  | exp(j)                                               | row sum(j)     |
  //                                            | row max(j + 1)                        |
  template <int kParity>
  LOCKSTEP_DEVICE void Step(Slots& slots) {
    // Each quarter of P is due when the values of its 8 keys are.
    constexpr Window kExp = {0, FirstMmaOf(3), Softmax::kExpOps};
    static_assert(kExp.GapOf(Softmax::LastExpOp(2)) < FirstMmaOf(0) &&
                  kExp.GapOf(Softmax::LastExpOp(4)) < FirstMmaOf(1) &&
                  kExp.GapOf(Softmax::LastExpOp(6)) < FirstMmaOf(2));
    constexpr int kQkDone = kQkMmas + 2;  // The last QK has left the matrix unit.
    constexpr int kSwap = kMmas - 2 * kAhead;
    constexpr int kCommitted = kMmas * 3 / 8;

    wave_.MaskAndRescale(kParity);
    Softmax& softmax = wave_.softmax;
    InterleaveExactly<kMmas>(
        [&](int i) { Multiply(kParity, i); },
        Spread<0, kSwap - 3, kReads - kAhead>([&](int i) { Read(kParity, kAhead + i); }),
        Spread<1, kCommitted, Slots::kCommits>([&](int i) { slots.Commit(kParity, i); }),
        Spread<kCommitted, kSwap, Slots::kFetches>([&](int i) { slots.Fetch(kParity, i); }),
        At<kSwap>([] { LdsBarrier(); }),
        Spread<kSwap, kMmas, kAhead>([&](int i) { Read(1 - kParity, i); }),
        Spread<kExp>([&](int i) { softmax.Exp(wave_.scores[kParity], i); }),
        Spread<kExp.to - 1, kMmas, Softmax::kPairs>([&](int i) { softmax.UpdateRowSum(i); }),
        Spread<kQkDone, kMmas, kConfig.IsGeneral() ? 0 : Softmax::kPairs>(
            [&](int i) { wave_.TakePair(1 - kParity, i); }));
    slots.Advance();
  }

 private:
  LOCKSTEP_DEVICE void Read(int slot, int i) {
    if (2 * i < kQkMmas) {
      fragments_[i] = ReadLds<kChunkBytes>(key_address_[i % 4] + Slots::KeysOf(slot) + i / 4 * 128);
      return;
    }
    const auto [quarter, tile] = PvAt(2 * i - kQkMmas);
    const int row = Slots::ValuesOf(slot) + kValues.Offset({2 * quarter, 0});
    if (tile < kPairedTiles) {
      fragments_[i] = ReadLds<kChunkBytes>(value_address_ + row + tile * 16 * kChunkBytes);
      return;
    }
    Unroll<2>([&](int half) {
      SetPart(fragments_[i], half,
              ReadLds<8>(odd_tile_address_ + row + 2 * half * kValues.Pitch()));
    });
  }

  LOCKSTEP_DEVICE void Multiply(int parity, int i) {
    const Words<8> fragment = Part<8>(fragments_[i / 2], i % 2);
    if (i < kQkMmas) {
      auto& scores = wave_.scores[1 - parity].tiles[0][0];
      scores = Wave::QkMma::Multiply(fragment, OperandOf<8>(wave_.queries[0], i),
                                     i == 0 ? typename Mma::Accumulator{} : scores);
    } else {
      const auto [quarter, tile] = PvAt(i - kQkMmas);
      auto& acc_o = wave_.acc_o.tiles[0][tile];
      acc_o = Mma::Multiply(fragment, wave_.softmax.template Probs<8>(quarter), acc_o);
    }
  }

  Wave& wave_;
  Words<16> fragments_[kReads];
  LdsAddress key_address_[4];  // One for each way in which the swizzle moves a lane's reads.
  LdsAddress value_address_;
  LdsAddress odd_tile_address_;
};

template <AttentionConfig kConfig>
LOCKSTEP_DEVICE void AttentionWorkgroup(const AttentionParams& params) {
  static_assert(kConfig.tile.stage_keys == kBlockKeys && AttentionLdsBytes(kConfig) <= kLdsBytes);
  const AttentionWork work = FindAttentionWork<kConfig, kWaveSize, kXcds>(params);
  if (work.IsSpare()) return;
  const LdsAddress lds = AllocateLds<AttentionLdsBytes(kConfig)>();
  AttentionWave<kConfig, Mfma<kConfig.type, 32>, AttentionOps<kConfig.type>> wave(params, work);

  if (work.Iterations() > 0) {
    KvSlots<kConfig> slots(params, work, lds);
    wave.LoadQueries();
    slots.Prime();
    LdsBarrier();
    if (int iterations = wave.Iterations(); iterations > 0) {
      AttentionLoop<kConfig> loop(wave, lds);
      loop.Prologue();
#pragma nounroll
      do {
        loop.template Step<0>(slots);
        loop.template Step<1>(slots);
      } while (--iterations > 0);
    } else {
      LdsBarrier();
    }
#pragma nounroll
    for (int left = work.Iterations() - wave.Iterations(); left > 0; --left) {
      Unroll<2>([&](int parity) { slots.LoadOnly(parity); });
    }
  }
  StoreOrRedo<OutputOrder<PlanOf(kConfig, KvSide::kValues).piece_channels, kConfig.v_dim>>(wave,
                                                                                           work);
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

}  // namespace lockstep::gfx942
